#include "client/gpu/driver.hpp"

#ifdef EVRING_HAVE_CUDA
#include "client/gpu/cuda_driver.hpp"
#endif

namespace evring::client::gpu {

DeviceAddress Context::signals_of(const shm::RingRef& ring) {
  const std::uint32_t block = ring.index() / shm::kBlockSize;
  const std::scoped_lock lock(mutex_);
  auto window = windows_.find({&ring.arena(), block});
  if (window == windows_.end()) {
    shm::Mapping mapping = ring.arena().map_again(ring.arena().table(shm::Resource::kRings), block);
    const DeviceAddress address = register_memory(mapping.data(), mapping.size());
    window = windows_.emplace(std::pair(&ring.arena(), block), Window{std::move(mapping), address})
                 .first;
  }
  const std::uint64_t stride = ring.arena().table(shm::Resource::kRings).stride;
  return window->second.address + ring.index() % shm::kBlockSize * stride +
         offsetof(shm::Ring, signals);
}

std::unique_ptr<Driver> load_driver(evring_backend kind, [[maybe_unused]] Loading loading) {
#ifdef EVRING_HAVE_CUDA
  if (kind == EVRING_BACKEND_CUDA) {
    return load_cuda_driver(loading);
  }
#endif
  base::fail(base::Code::kUnsupported, "this libevring was built without the ",
             kind == EVRING_BACKEND_CUDA ? "CUDA" : "HIP", " back end");
}

}  // namespace evring::client::gpu
