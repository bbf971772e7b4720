// A baseline, so deliberately untuned: each thread finds its word by division and moves it.
// Sizes and pitches count words, and both sides have the same pitches.

typedef unsigned long long Pitch;

#define RECT(name, Word)                                                                     \
  extern "C" __global__ void name(Word *target, const Word *source, unsigned width,          \
                                  unsigned height, unsigned words, Pitch row, Pitch slice) { \
    const unsigned threads = gridDim.x * blockDim.x;                                         \
    for (unsigned n = blockDim.x * blockIdx.x + threadIdx.x; n < words; n += threads) {      \
      const unsigned x = n % width, y = n / width % height, z = n / width / height;          \
      const Pitch place = x + y * row + z * slice;                                           \
      target[place] = source[place];                                                         \
    }                                                                                        \
  }

RECT(rect_1, unsigned char)
RECT(rect_4, unsigned)
RECT(rect_16, uint4)
