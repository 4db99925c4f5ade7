#include "client/runtime/fault_detector.hpp"

#include <optional>
#include <utility>

namespace evring::client {

void FaultDetector::add_dependent(gpu::Context& context, std::weak_ptr<Dependent> dependent) {
  const std::scoped_lock lock(mutex_);
  dependents_.emplace(&context, std::move(dependent));
}

bool FaultDetector::look() {
  look_for_recorders();
  return look_for_dependents() || !had_pending_records_.empty();
}

// A context is asked only if it has had records pending at two looks in a row, so most never are.
void FaultDetector::look_for_recorders() {
  std::set<gpu::Context*> has_pending_records;
  sessions_.for_each([&](Session& session) {
    for (const Ledgers::PendingRecord& record : session.ledgers.pending_stream_records()) {
      has_pending_records.insert(record.context);
    }
  });
  for (gpu::Context* context : has_pending_records) {
    const auto fault =
        had_pending_records_.contains(context) ? context->find_fault() : std::nullopt;
    if (!fault) {
      continue;
    }
    sessions_.for_each([&](Session& session) {
      session.for_each_stream_record(context, [&](const Record& lost) {
        if (lost.ring()->cause.load() == 0) {
          session.request_break(*lost.hold, base::Code::kDeviceError,
                                "a record was pending when " + *fault);
        }
      });
    });
  }
  had_pending_records_ = std::move(has_pending_records);
}

bool FaultDetector::look_for_dependents() {
  std::unique_lock lock(mutex_);
  std::erase_if(dependents_, [](const auto& entry) { return entry.second.expired(); });
  const auto dependents = dependents_;
  lock.unlock();
  const gpu::Context* asked = nullptr;
  std::optional<std::string> fault;
  for (const auto& [context, weak] : dependents) {
    if (std::exchange(asked, context) != context) {
      fault = context->find_fault();
    }
    if (const auto dependent = fault ? weak.lock() : nullptr) {
      dependent->on_fault(*fault);
    }
  }
  return !dependents.empty();
}

}  // namespace evring::client
