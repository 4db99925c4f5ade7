#include "cli/trace/timeline.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

namespace evring::cli {
namespace {

using Ending = Span::Ending;
using RecordId = std::pair<std::uint32_t, std::uint64_t>;

RecordId record_of(const Capture::Step& step) noexcept { return {step.event, step.sequence}; }

class TimelineBuilder {
 public:
  explicit TimelineBuilder(std::int64_t end) : end_(end) {}

  // In the order of time.
  void take(const Capture::Step& step) {
    end_ = std::max(end_, step.time);
    switch (step.kind) {
      case v1::TraceStep::HOST_RECORD:
        begin_record(step);
        note_end(step, Ending::kCompleted);
        break;
      case v1::TraceStep::PROMISE_BEGUN:
      case v1::TraceStep::STREAM_RECORD:
        begin_record(step);
        break;
      case v1::TraceStep::PROMISE_KEPT:
        note_end(step, Ending::kCompleted);
        break;
      case v1::TraceStep::SEEN_COMPLETED:
        note_end(step, Ending::kSeenCompleted);
        break;
      case v1::TraceStep::SEEN_FAILED:
        note_end(step, Ending::kFailed);
        break;
      case v1::TraceStep::STREAM_WAIT:
        end_stream_wait_if_passed(step, begin_wait(step));
        break;
      case v1::TraceStep::HOST_WAIT_BEGUN:
        blocked_.emplace(thread_wait_of(step), begin_wait(step));
        break;
      case v1::TraceStep::HOST_WAIT_ENDED:
        end_host_wait(step);
        break;
      default:
        break;
    }
  }

  Timeline finish() && {
    for (Span& record : timeline_.records) {
      end_with_its_record(record);
    }
    for (std::uint32_t index = 0; index < timeline_.waits.size(); ++index) {
      Span& wait = timeline_.waits[index];
      settle_wait(wait);
      const auto record = records_.find(record_of(wait.first));
      if (record != records_.end() && wait.ending != Ending::kGaveUp &&
          wait.ending != Ending::kUnfinished) {
        Span& cause = timeline_.records[record->second];
        cause.waiters.push_back(index);
        wait.end = std::max(wait.end, cause.first.time + 1);  // An arrow must point forward.
      }
    }
    return std::move(timeline_);
  }

 private:
  using ThreadWait = std::tuple<std::uint32_t, std::uint32_t, RecordId>;

  struct End {
    std::int64_t time;
    Ending ending;
  };

  static ThreadWait thread_wait_of(const Capture::Step& step) noexcept {
    return {step.process, step.thread, record_of(step)};
  }

  void begin_record(const Capture::Step& step) {
    records_.emplace(record_of(step), timeline_.records.size());
    timeline_.records.push_back({step, step.time, Ending::kUnfinished});
  }

  std::size_t begin_wait(const Capture::Step& step) {
    timeline_.waits.push_back({step, step.time, Ending::kUnfinished});
    return timeline_.waits.size() - 1;
  }

  // A record ends at the first step that shows it to be over. A waiter's return is such a step, but
  // does not say whether the record failed, so a later step may still correct the outcome.
  void note_end(const Capture::Step& step, Ending ending) {
    End& end = ends_.try_emplace(record_of(step), End{step.time, ending}).first->second;
    if (ending == Ending::kFailed) {
      end.ending = ending;
    }
  }

  void end_wait(const Capture::Step& step, std::size_t index) {
    Span& wait = timeline_.waits[index];
    wait.end = step.time;
    wait.ending = step.pending ? Ending::kGaveUp : Ending::kCompleted;
    if (!step.pending) {
      note_end(step, Ending::kSeenCompleted);
    }
  }

  void end_stream_wait_if_passed(const Capture::Step& step, std::size_t index) {
    if (!step.pending) {
      end_wait(step, index);
    }
  }

  void end_host_wait(const Capture::Step& step) {
    const auto begun = blocked_.extract(thread_wait_of(step));
    end_wait(step, begun ? begun.mapped() : begin_wait(step));
  }

  void end_with_its_record(Span& span) const {
    const auto found = ends_.find(record_of(span.first));
    const End end = found != ends_.end() ? found->second : End{end_, Ending::kUnfinished};
    span.end = std::max(end.time, span.first.time);
    span.ending = end.ending;
  }

  void settle_wait(Span& wait) const {
    if (wait.ending == Ending::kCompleted) {
      const bool has_failed = ends_.at(record_of(wait.first)).ending == Ending::kFailed;
      wait.ending = has_failed ? Ending::kFailed : Ending::kCompleted;
    } else if (wait.is_on_stream()) {
      end_with_its_record(wait);
    } else if (wait.ending == Ending::kUnfinished) {
      wait.end = end_;
    }
  }

  std::int64_t end_;
  Timeline timeline_;
  std::map<RecordId, std::size_t> records_;
  std::map<RecordId, End> ends_;
  std::multimap<ThreadWait, std::size_t> blocked_;  // A thread may list one fence twice.
};

}  // namespace

Timeline make_timeline(const Capture& capture) {
  std::vector<Capture::Step> steps = capture.steps;
  std::ranges::stable_sort(steps, {}, &Capture::Step::time);
  TimelineBuilder builder(capture.end);
  for (const Capture::Step& step : steps) {
    builder.take(step);
  }
  return std::move(builder).finish();
}

}  // namespace evring::cli
