#include "relay/grpc_settings.hpp"

#include <absl/synchronization/mutex.h>
#include <grpc/support/log.h>

#include <cstdlib>
#include <string>
#include <string_view>

#include "relay/shared_state.hpp"

// Debian's gRPC has a log of its own, and the wheel's uses Abseil's.
#ifndef GPR_ASSERT
#include <absl/log/globals.h>
#include <absl/log/initialize.h>
#include <absl/log/log_sink_registry.h>
#endif

namespace evring::relay {
namespace {

void filter(std::string_view line) {
  if (line.find("ertificate") != std::string_view::npos) {
    warn(std::string(line));
  }
}

}  // namespace

#ifdef GPR_ASSERT
void silence_grpc_log() {}

void tune_grpc_for_relay() {
  gpr_set_log_function([](gpr_log_func_args* line) { filter(line->message); });
  // Debian's Abseil has this on, which slows every lock of gRPC's.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}
#else
void silence_grpc_log() {
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
}

void tune_grpc_for_relay() {
  struct Sink : absl::LogSink {
    void Send(const absl::LogEntry& line) override { filter(line.text_message()); }
  };
  absl::AddLogSink(new Sink);  // gRPC's threads may log until the process ends.
  // Otherwise each message passes through a pool of threads, which doubles the time of a hop.
  setenv("GRPC_EXPERIMENTS", "-event_engine_client,-event_engine_listener", /*replace=*/0);
}
#endif

}  // namespace evring::relay
