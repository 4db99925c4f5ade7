// Takes the place of this folder's other sources where the CUDA Toolkit's headers are missing.
#include "tests/system/chaos/chain/run.hpp"

namespace evring::chaos::chain {

Result run(const chaos::Options&, const Options&) {
  throw NoGpu("--chain needs a build with the CUDA Toolkit's headers");
}

}  // namespace evring::chaos::chain
