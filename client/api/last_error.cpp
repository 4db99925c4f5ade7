#include <array>
#include <new>
#include <string_view>

#include "client/api/boundary.hpp"
#include "shm/breaking.hpp"

namespace evring::client {
namespace {

using base::Code;

static_assert(static_cast<int>(Code::kTimeout) == EVRING_TIMEOUT &&
              static_cast<int>(Code::kProducerLost) == EVRING_PRODUCER_LOST &&
              static_cast<int>(Code::kDeviceError) == EVRING_DEVICE_ERROR &&
              static_cast<int>(Code::kRingFull) == EVRING_RING_FULL &&
              static_cast<int>(Code::kPeerLost) == EVRING_PEER_LOST);

// Fixed buffers, so that reporting an error allocates nothing and a thread's end runs no code.
struct LastError {
  evring_error error{EVRING_OK, "", 0, {0, "", ""}, "", ""};
  std::array<char, 1024> message{};
  std::array<char, EVRING_LABEL_SIZE> command{};
  std::array<char, EVRING_LABEL_SIZE> label{};
  std::array<char, EVRING_LABEL_SIZE> host{};
  std::array<char, EVRING_REASON_SIZE> reason{};
};

thread_local constinit LastError last;

const char* keep(std::span<char> buffer, std::string_view text) noexcept {
  buffer[text.copy(buffer.data(), buffer.size() - 1)] = '\0';
  return buffer.data();
}

evring_status remember(Code code, std::string_view message) noexcept {
  last.error = {
      static_cast<evring_status>(code), keep(last.message, message), 0, {0, "", ""}, "", ""};
  return last.error.status;
}

}  // namespace

evring_status remember_current_exception(bool tells_program) noexcept {
  try {
    throw;
  } catch (const shm::BrokenError& broken) {
    const shm::Report& report = broken.report();
    if (Process* process = Process::if_any(); process != nullptr && tells_program) {
      process->streams.guard.note_told(report);
    }
    remember(broken.code(), broken.what());
    last.error.sequence = broken.sequence();
    last.error.culprit = {report.culprit.pid, keep(last.command, report.culprit.command),
                          keep(last.label, report.culprit.label)};
    last.error.reason = keep(last.reason, report.reason);
    last.error.culprit_host = keep(last.host, report.culprit.host);
    return last.error.status;
  } catch (const base::Error& error) {
    return remember(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return remember(Code::kUnavailable, "out of memory");
  } catch (const std::exception& error) {
    return remember(Code::kUnavailable, error.what());
  }
}

}  // namespace evring::client

const evring_error* evring_last_error() { return &evring::client::last.error; }

const char* evring_status_name(evring_status status) {
  return evring::base::name_of(static_cast<evring::base::Code>(status));
}
