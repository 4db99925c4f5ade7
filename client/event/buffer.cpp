#include "client/event/buffer.hpp"

#include <algorithm>

#include "client/runtime/process.hpp"
#include "shm/sealed_file.hpp"

namespace evring::client {
namespace {

gpu::Driver& driver_of(const shm::DeviceId& device) {
  return Process::current().streams.driver(static_cast<evring_backend>(device.kind));
}

base::UniqueFd allocate(const Buffer::NewPart& part) {
  if (part.device != nullptr) {
    return driver_of(part.device->id).memory().allocate(part.device->ordinal, part.bytes);
  }
  // Asking for more would not fail, but bring on the OOM killer.
  if (const auto memory = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * getpagesize());
      part.bytes > memory) {
    base::fail(base::Code::kQuotaExceeded, part.bytes, " bytes are more than the machine's ",
               memory, " bytes of memory");
  }
  return shm::create_sealed_file("evring-buffer", part.bytes);
}

}  // namespace

const gpu::Device& device_with(const shm::DeviceId& id) {
  const std::vector<gpu::Device>& devices = driver_of(id).devices();
  const auto found = std::ranges::find(devices, id, &gpu::Device::id);
  if (found == devices.end()) {
    base::fail(base::Code::kUnsupported, "the memory is on ", shm::describe(id),
               ", which this process does not see");
  }
  return *found;
}

Buffer::Owned Buffer::create(Event::Shared anchor, const NewPart& part) {
  if (part.bytes == 0 || part.bytes > shm::kMaxBufferBytes) {
    base::fail(base::Code::kInvalidArgument, "a buffer has 1 to ", shm::kMaxBufferBytes,
               " bytes, not ", part.bytes);
  }
  if (anchor->require_live().ring.arena().header().has_gatekeeper.load() == 0) {
    base::fail(base::Code::kUnsupported, "evringd 0.1 keeps no buffers; upgrade the daemon");
  }
  auto memory = std::make_shared<const HeldMemory>(
      HeldMemory{{anchor->handle(), part.index, part.version, part.bytes,
                  part.device != nullptr ? part.device->id : shm::DeviceId{}},
                 allocate(part)});
  // The daemon comes first, so that a size beyond its limit is refused before it takes any pages.
  Process::current().sessions.daemon().deposit(*memory);
  if (part.device == nullptr && !part.is_sparse) {
    shm::reserve(memory->fd.get(), 0, part.bytes);
  }
  Owned buffer(new Buffer(std::move(anchor), std::move(memory)));
  buffer->anchor();
  return buffer;
}

Buffer::Owned Buffer::open(Event::Shared anchor, std::uint32_t index, std::uint64_t version) {
  auto memory = std::make_shared<const HeldMemory>(
      Process::current().sessions.daemon().fetch_memory({anchor->handle(), index, version}));
  Owned buffer(new Buffer(std::move(anchor), std::move(memory)));
  buffer->anchor();
  return buffer;
}

Buffer::Buffer(Event::Shared anchor, std::shared_ptr<const HeldMemory> memory)
    : anchor_(std::move(anchor)),
      memory_(std::move(memory)),
      view_(std::make_shared<View>(View{part().bytes})) {}

void Buffer::release() noexcept {
  if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    delete this;
  }
}

// Kernels that use the memory may be pending, and closing never blocks.
Buffer::~Buffer() {
  if (view_->driver == nullptr || view_->generation != base::Generation::current()) {
    return;
  }
  try {
    base::start_background_thread("evring-unmap", [view = view_] { view->end(); });
  } catch (const std::exception&) {
    view_->end();
  }
}

void Buffer::View::end() const {
  for (const gpu::Device* device : users) {
    try {
      driver->synchronize(*device);
    } catch (const std::exception&) {  // The context has faulted, and so has no work left.
    }
  }
  if (on_gpu != nullptr) {
    driver->memory().unmap(on_gpu, bytes);
  } else if (pinned_in != nullptr) {
    pinned_in->unpin(on_host->data());
  }
}

const Event::Shared& Buffer::anchor() {
  if (held_in_.load(std::memory_order_acquire) != base::Generation::current()) [[unlikely]] {
    Process& process = Process::current();
    const bool is_live = anchor_->is_live();
    const std::scoped_lock lock(process.mapping);
    if (view_->driver != nullptr && view_->generation != base::Generation::current()) {
      // The parent's GPU contexts are of no use here.
      *view_ = {view_->bytes, 0, std::move(view_->on_host)};
      address_.store(nullptr);
      last_context_.store(nullptr);
    }
    if (is_live) {
      process.sessions.keep(memory_);
    }
    held_in_.store(base::Generation::current(), std::memory_order_release);
  }
  return anchor_;
}

std::byte* Buffer::map(evring_stream stream) {
  anchor();
  Process& process = Process::current();
  gpu::Driver* driver =
      stream.kind != EVRING_BACKEND_HOST ? &process.streams.driver(stream.kind) : nullptr;
  gpu::Context* context = driver != nullptr ? &driver->context_of(stream.pointer) : nullptr;
  if (std::byte* address = address_.load();
      address != nullptr && (context == nullptr || context == last_context_.load())) [[likely]] {
    return address;
  }
  const std::scoped_lock lock(process.mapping);
  view_->generation = base::Generation::current();
  if (part().is_on_gpu()) {
    map_on_gpu(context);
  } else {
    map_on_host(driver, context);
  }
  last_context_.store(context);
  address_.store(part().is_on_gpu() ? view_->on_gpu : view_->on_host->data());
  return address_.load();
}

void Buffer::map_on_host(gpu::Driver* driver, gpu::Context* context) {
  if (!view_->on_host) {
    view_->on_host.emplace(memory_->fd.get(), 0, part().bytes);
  }
  if (context == nullptr || std::ranges::count(view_->users, &context->device()) != 0) {
    return;
  }
  if (view_->pinned_in == nullptr) {
    context->pin(view_->on_host->data(), part().bytes);
    view_->driver = driver;
    view_->pinned_in = context;
  }
  if (driver == view_->driver) {
    view_->users.push_back(&context->device());
  }
}

void Buffer::map_on_gpu(const gpu::Context* context) {
  gpu::Driver& driver = driver_of(part().device);
  const gpu::Device& owner = device_with(part().device);
  if (context != nullptr && context->device().id.kind != owner.id.kind) {
    base::fail(base::Code::kInvalidArgument, "the memory is on ", shm::describe(owner.id),
               ", and the stream is another vendor's");
  }
  if (view_->on_gpu == nullptr) {
    view_->on_gpu = driver.memory().map(memory_->fd.get(), part().bytes);
    view_->driver = &driver;
  }
  for (const gpu::Device* user : {&owner, context != nullptr ? &context->device() : &owner}) {
    if (std::ranges::count(view_->users, user) == 0) {
      driver.memory().allow(view_->on_gpu, part().bytes, user->ordinal);
      view_->users.push_back(user);
    }
  }
}

}  // namespace evring::client
