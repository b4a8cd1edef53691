// Deliberately wrong: it writes one limb past the end. Only tests build it.
// Architectures: sm_80 sm_90
#include <cstdint>

extern "C" __global__ void overrun(uint64_t* limbs, int64_t count) { limbs[count] = 1; }
