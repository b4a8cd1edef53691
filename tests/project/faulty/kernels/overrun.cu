// Deliberately wrong: it writes one limb past the end. Only tests build it.
// Architectures: sm_80 sm_90 sm_100 sm_120
#include <cstdint>

extern "C" __global__ void overrun(uint64_t* limbs, int64_t count) { limbs[count] = 1; }
