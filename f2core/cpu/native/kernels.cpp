#include "kernels.hpp"

namespace f2core {

namespace portable {
extern const Kernels kKernels;
}

const std::vector<const Kernels*>& available_kernels() {
  static const std::vector<const Kernels*> available{&portable::kKernels};
  return available;
}

}  // namespace f2core
