// Fill and rect kernels for little-endian devices, in the C that CUDA and OpenCL share.
// A dialect defines these first:
//
//   u8, u16, u32, u64, uint2, uint4   integers, and vectors of u32 with members x, y, z, w
//   KERNEL, INLINE, GLOBAL            what precedes a kernel, a function and a pointer to a buffer
//   GROUP, ITEM, GROUP_SIZE           the group's number, the item's within it, and their count
//   HIGH_HALF(a, b)                   the upper 32 bits of the product of two u32
//   FUNNEL(low, high, bits)           32 bits of high:low, from bit 0, 8, 16 or 24 up
//
// No kernel reads or writes a byte outside its command, so neighbours may be in use meanwhile.

// The 16 bytes that start `bits` into five consecutive u32.
INLINE uint4 shifted(u32 a, u32 b, u32 c, u32 d, u32 e, u32 bits) {
    uint4 word;
    word.x = FUNNEL(a, b, bits);
    word.y = FUNNEL(b, c, bits);
    word.z = FUNNEL(c, d, bits);
    word.w = FUNNEL(d, e, bits);
    return word;
}

typedef struct {
    u64 offset, words;  // the first byte; the aligned 16-byte words after the head
    u32 head, tail;     // the bytes before and after those words
    u32 tail_phase;     // the place in the pattern at which the tail starts
    u32 length;         // of the pattern
    u32 lanes, depth;   // a group stores `depth` runs of `lanes` words, and all runs are alike
    u32 table[70];      // the pattern, and its first 20 bytes again
} Fill;

#define TABLE_BYTE(at) ((u8)(fill.table[(at) / 4] >> (at) % 4 * 8))

KERNEL void fill(GLOBAL u8 *target, const Fill fill) {
    GLOBAL u8 *start = target + fill.offset;
    u64 first = (u64)GROUP * (fill.lanes * fill.depth);
    GLOBAL uint4 *words = (GLOBAL uint4 *)(start + fill.head) + first;
    u64 left = fill.words - first;
    u32 count = left < fill.lanes * fill.depth ? (u32)left : fill.lanes * fill.depth;
    for (u32 lane = ITEM; lane < fill.lanes; lane += GROUP_SIZE) {
        u32 phase = (fill.head + 16 * lane) % fill.length, at = phase / 4;
        uint4 word = shifted(fill.table[at], fill.table[at + 1], fill.table[at + 2],
                             fill.table[at + 3], fill.table[at + 4], phase % 4 * 8);
        for (u32 i = lane; i < count; i += fill.lanes) words[i] = word;
    }
    if (GROUP == 0) {
        GLOBAL u8 *tail = start + fill.head + 16 * fill.words;
        for (u32 i = ITEM; i < fill.head; i += GROUP_SIZE) start[i] = TABLE_BYTE(i);
        for (u32 i = ITEM; i < fill.tail; i += GROUP_SIZE) tail[i] = TABLE_BYTE(fill.tail_phase + i);
    }
}

typedef struct { u32 value, magic, shift; } Divisor;
typedef struct { u64 offset, row_pitch, slice_pitch; } Layout;

typedef struct {
    Layout source, target;
    Divisor columns, height;  // items in a row, and rows in a slice
    u32 items, width;         // items in all, and bytes in a row
} Rect;

// An item's column, and the offset of its row on each side.
typedef struct { u64 source, target; u32 column; } Place;

INLINE u32 quotient(u32 n, Divisor by) { return (HIGH_HALF(n, by.magic) + n) >> by.shift; }

INLINE Place locate(u32 item, const Rect rect) {
    u32 row = quotient(item, rect.columns), z = quotient(row, rect.height);
    u32 y = row - z * rect.height.value;
    Place place;
    place.source = rect.source.offset + y * rect.source.row_pitch + z * rect.source.slice_pitch;
    place.target = rect.target.offset + y * rect.target.row_pitch + z * rect.target.slice_pitch;
    place.column = item - row * rect.columns.value;
    return place;
}

// Each thread starts all of its loads before its first store, which hides their latency.
#define DEPTH 4
#define EACH_ITEM(k, item)                                                              \
    _Pragma("unroll")                                                                   \
    for (u32 k = 0, item = GROUP * GROUP_SIZE * DEPTH + ITEM; k < DEPTH; k++, item += GROUP_SIZE)

// A rect whose width, offsets and pitches are all multiples of the word.
#define ALIGNED_COPY(name, Word)                                                        \
    KERNEL void name(GLOBAL u8 *target, GLOBAL const u8 *source, const Rect rect) {     \
        Word word[DEPTH];                                                               \
        u64 to[DEPTH];                                                                  \
        EACH_ITEM(k, item) if (item < rect.items) {                                     \
            Place place = locate(item, rect);                                           \
            word[k] = ((GLOBAL const Word *)(source + place.source))[place.column];     \
            to[k] = place.target + place.column * sizeof(Word);                         \
        }                                                                               \
        EACH_ITEM(k, item) if (item < rect.items) *(GLOBAL Word *)(target + to[k]) = word[k]; \
    }

ALIGNED_COPY(copy_1, u8)
ALIGNED_COPY(copy_2, u16)
ALIGNED_COPY(copy_4, u32)
ALIGNED_COPY(copy_8, uint2)
ALIGNED_COPY(copy_16, uint4)

// Wide rows at any alignment. An item is one aligned 16-byte word of the target. Where that word,
// and the aligned u32 that hold its source, lie inside the row, it moves whole; else byte by byte.
KERNEL void copy_shifted(GLOBAL u8 *target, GLOBAL const u8 *source, const Rect rect) {
    EACH_ITEM(k, item) if (item < rect.items) {
        Place place = locate(item, rect);
        int x = (int)(place.column * 16) - (int)(place.target % 16), width = (int)rect.width;
        u64 from = place.source + x, to = place.target + x;
        int skew = (int)(from % 4);
        if (x >= skew && x + 16 + (-skew & 3) <= width) {
            GLOBAL const u32 *in = (GLOBAL const u32 *)(source + (from - skew));
            uint4 word;
            if (from % 16 == 0) word = *(GLOBAL const uint4 *)in;
            else word = shifted(in[0], in[1], in[2], in[3], skew ? in[4] : 0, skew * 8);
            *(GLOBAL uint4 *)(target + to) = word;
        } else {
            u8 bytes[16];
            _Pragma("unroll")
            for (int i = 0; i < 16; i++) if (x + i >= 0 && x + i < width) bytes[i] = source[from + i];
            _Pragma("unroll")
            for (int i = 0; i < 16; i++) if (x + i >= 0 && x + i < width) target[to + i] = bytes[i];
        }
    }
}
