#include "tests/support/sim/machine.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <sstream>
#include <string>

#include "tests/support/sim/refusal.hpp"

namespace evring::sim {
namespace {

// Never destroyed, since streams run on while a process's exit handlers wait for them.
std::atomic<Machine*> the_machine{nullptr};
std::atomic<bool> forked{false};

}  // namespace

Machine::Machine(const char* visible_devices) {
  std::istringstream list(visible_devices != nullptr ? visible_devices : "0,1");
  // As with the vendors, the list ends at the first entry that names no device.
  for (std::string entry; std::getline(list, entry, ',') && (entry == "0" || entry == "1");) {
    devices_.push_back({.physical = std::stoi(entry)});
  }
}

void Machine::initialize(const char* visible_devices) {
  static std::once_flag once;
  std::call_once(once, [&] {
    the_machine = new Machine(visible_devices);
    pthread_atfork(nullptr, nullptr, [] { forked = true; });
  });
  require(the_machine.load()->device_count() > 0, Refusal::kNoDevice);
  require(!forked, Refusal::kNotInitialized);
}

Machine& Machine::get() {
  Machine* machine = the_machine;
  require(machine != nullptr && machine->device_count() > 0 && !forked, Refusal::kNotInitialized);
  return *machine;
}

void Machine::run_orphaned_work() {
  for (const auto& [handle, stream] : the_machine.load()->streams_.entries()) {
    stream->stream->queue().run_inherited();
  }
}

void Machine::require_device(int ordinal) const {
  require(ordinal >= 0 && ordinal < device_count(), Refusal::kInvalidDevice);
}

Uuid Machine::uuid(int ordinal) const {
  require_device(ordinal);
  Uuid uuid{"simulated-gpu-"};
  uuid.back() = static_cast<char>('0' + devices_[ordinal].physical);
  return uuid;
}

std::int64_t Machine::clock_ns(int ordinal) const {
  constexpr std::int64_t kStep = 32;
  constexpr std::int64_t kEpoch = 1'000'000'000'000'000'000;
  const std::int64_t host =
      std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  const std::int64_t drift = host / 77'000;  // 13 µs a second, as on an H100.
  return (kEpoch * (devices_[ordinal].physical + 1) + host + drift) / kStep * kStep;
}

Handle Machine::create_context(int ordinal) {
  require_device(ordinal);
  const std::lock_guard lock(mutex_);
  return contexts_.insert(std::make_shared<Context>(ordinal));
}

void Machine::destroy_context(Handle handle) {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<Context> doomed = context(handle);
  doomed->shut_down();
  memory_.remove_all_of(*doomed);
  contexts_.erase(handle);
  for (const auto& [stream_handle, stream] : streams_.entries()) {
    if (stream->context == doomed) {
      streams_.erase(stream_handle);
    }
  }
}

std::shared_ptr<Context> Machine::context(Handle handle) const {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Context> found = contexts_.find(handle);
  require(found != nullptr, Refusal::kInvalidContext);
  return found;
}

Handle Machine::handle_of_context(std::uint64_t id) const {
  const std::lock_guard lock(mutex_);
  const auto entries = contexts_.entries();
  const auto found =
      std::ranges::find_if(entries, [id](const auto& entry) { return entry.second->id() == id; });
  require(found != entries.end(), Refusal::kInvalidContext);
  return found->first;
}

Handle Machine::retain_primary_context(int ordinal) {
  require_device(ordinal);
  const std::lock_guard lock(mutex_);
  Device& device = devices_[ordinal];
  if (device.primary_references++ == 0) {
    device.primary_context = create_context(ordinal);
  }
  return device.primary_context;
}

void Machine::release_primary_context(int ordinal) {
  const std::lock_guard lock(mutex_);
  require(has_primary_context(ordinal), Refusal::kInvalidContext);
  Device& device = devices_[ordinal];
  if (--device.primary_references == 0) {
    destroy_context(device.primary_context);
  }
}

bool Machine::has_primary_context(int ordinal) const {
  require_device(ordinal);
  const std::lock_guard lock(mutex_);
  return devices_[ordinal].primary_references > 0;
}

Handle Machine::create_stream(const std::shared_ptr<Context>& context) {
  const std::lock_guard lock(mutex_);
  return streams_.insert(std::make_shared<StreamRef>(StreamRef{context, context->add_stream()}));
}

void Machine::destroy_stream(Handle handle) {
  const std::lock_guard lock(mutex_);
  require(streams_.erase(handle), Refusal::kInvalidHandle);
}

StreamRef Machine::stream(Handle handle) const {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<StreamRef> found = streams_.find(handle);
  require(found != nullptr, Refusal::kInvalidHandle);
  return *found;
}

void Machine::forbid_captures() const {
  const std::lock_guard lock(mutex_);
  for (const auto& [handle, stream] : streams_.entries()) {
    stream->stream->forbid_capture();
  }
}

}  // namespace evring::sim
