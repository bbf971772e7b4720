// The suite's kernels, in the C that CUDA and OpenCL share. kernels.cu and kernels.cl have the dialects.

KERNEL void nothing(void) {}

KERNEL void add(GLOBAL u32 *numbers, unsigned int amount, unsigned int count) {
    if (INDEX(0) < count) numbers[INDEX(0)] += amount;
}

KERNEL void copy_bytes(GLOBAL u8 *target, GLOBAL const u8 *source, u32 count) {
    if (INDEX(0) < count) target[INDEX(0)] = source[INDEX(0)];
}

// Each item notes its group and its place in that, five bits for each number.
KERNEL void locate(GLOBAL u32 *places, u32 width, u32 height) {
    places[(INDEX(2) * height + INDEX(1)) * width + INDEX(0)] =
        GROUP(0) | GROUP(1) << 5 | GROUP(2) << 10 | ITEM(0) << 15 | ITEM(1) << 20 | ITEM(2) << 25;
}

typedef struct { u32 a, b, c; } Triple;

KERNEL void echo(GLOBAL u32 *out, u32 small, u64 wide, float real, Triple triple) {
    out[0] = small;
    out[1] = (u32)wide;
    out[2] = (u32)(wide >> 32);
    out[3] = (u32)(real * 4);
    out[4] = triple.a + 2 * triple.b + 3 * triple.c;
}

// Within each group of 64, every item takes the next one's number.
KERNEL GROUPS_OF_64 void turn(GLOBAL u32 *numbers) {
    LOCAL u32 tile[64];
    tile[ITEM(0)] = numbers[INDEX(0)];
    BARRIER;
    numbers[INDEX(0)] = tile[(ITEM(0) + 1) % 64];
}

// Each item adds twice the number of the one opposite it in its group.
KERNEL void reflect(GLOBAL u32 *numbers, LOCAL_ARGUMENT(own), LOCAL_ARGUMENT(doubled)) {
    AT(own)[ITEM(0)] = numbers[INDEX(0)];
    AT(doubled)[ITEM(0)] = 2 * numbers[INDEX(0)];
    BARRIER;
    numbers[INDEX(0)] = AT(own)[ITEM(0)] + AT(doubled)[GROUP_SIZE - 1 - ITEM(0)];
}

// Moves each number from behind the address into the buffer, and leaves its index there.
KERNEL void follow(GLOBAL u32 *out, u64 address) {
    GLOBAL u32 *far = (GLOBAL u32 *)address;
    out[INDEX(0)] = far[INDEX(0)];
    far[INDEX(0)] = INDEX(0);
}
