#include "relay/grpc_log.hpp"

#include <grpc/support/log.h>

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

void filter_grpc_log() {
  gpr_set_log_function([](gpr_log_func_args* line) { filter(line->message); });
}
#else
void silence_grpc_log() {
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
}

void filter_grpc_log() {
  struct Sink : absl::LogSink {
    void Send(const absl::LogEntry& line) override { filter(line.text_message()); }
  };
  absl::AddLogSink(new Sink);  // gRPC's threads may log until the process ends.
}
#endif

}  // namespace evring::relay
