// Collects what the daemon sends during a trace.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "evring/v1/trace_service.pb.h"

namespace evring::cli {

// A trace's batches, joined. Times are in nanoseconds.
class Capture {
 public:
  // A v1::TraceStep whose indices are into `events` and `processes` below.
  struct Step {
    std::int64_t time;
    std::uint64_t sequence;
    std::uint64_t stream;
    std::uint32_t event;
    std::uint32_t process;
    std::uint32_t thread;
    v1::TraceStep::Kind kind;
    bool pending;
  };

  struct Gap {
    std::int64_t time;
    std::uint64_t steps;
  };

  void add(const v1::TraceBatch& batch);

  [[nodiscard]] bool has_begun() const noexcept { return begin != 0; }
  [[nodiscard]] std::uint64_t dropped() const noexcept;

  // What the trace lacks, for people; empty if it is whole.
  [[nodiscard]] std::string shortfall() const;

  std::string domain;
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::vector<Step> steps;
  std::vector<v1::TracedEvent> events;
  std::vector<v1::TracedProcess> processes;
  std::vector<Gap> gaps;
  std::string cut_short;  // Why it ended before it was asked to.

 private:
  std::unordered_map<std::string, std::uint32_t> event_indices_;
  std::unordered_map<std::string, std::uint32_t> process_indices_;
};

}  // namespace evring::cli
