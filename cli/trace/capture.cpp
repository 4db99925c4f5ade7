#include "cli/trace/capture.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"

namespace evring::cli {
namespace {

// Merges a batch's events or processes into `known`, and returns the index of each in there. Fields
// are only added, since a later batch may know less: the event or process may be gone by then.
template <class Described>
std::vector<std::uint32_t> merge_by_id(const google::protobuf::RepeatedPtrField<Described>& news,
                                       std::vector<Described>& known,
                                       std::unordered_map<std::string, std::uint32_t>& indices) {
  std::vector<std::uint32_t> places;
  places.reserve(news.size());
  for (const Described& each : news) {
    const std::uint32_t index = indices.try_emplace(each.id(), known.size()).first->second;
    known.resize(indices.size());
    known[index].MergeFrom(each);
    places.push_back(index);
  }
  return places;
}

}  // namespace

void Capture::add(const v1::TraceBatch& batch) {
  if (!has_begun()) {
    domain = batch.domain();
    begin = batch.until_ns();
  }
  end = std::max(end, batch.until_ns());
  if (batch.dropped() != 0) {
    gaps.push_back({end, batch.dropped()});
  }
  const auto event_at = merge_by_id(batch.events(), events, event_indices_);
  const auto process_at = merge_by_id(batch.processes(), processes, process_indices_);
  for (const v1::TraceStep& step : batch.steps()) {
    // Later kinds of step, which a newer daemon may add to, need not name a process.
    const bool has_process = step.kind() <= v1::TraceStep::HOST_WAIT_ENDED;
    steps.push_back({.time = step.time_ns(),
                     .sequence = step.sequence(),
                     .stream = step.stream(),
                     .event = event_at.at(step.event()),
                     .process = has_process ? process_at.at(step.process()) : 0,
                     .thread = step.thread(),
                     .kind = step.kind(),
                     .pending = step.pending()});
  }
}

std::uint64_t Capture::dropped() const noexcept {
  return std::transform_reduce(gaps.begin(), gaps.end(), std::uint64_t{0}, std::plus(),
                               [](const Gap& gap) { return gap.steps; });
}

std::string Capture::shortfall() const {
  std::string text;
  if (!gaps.empty()) {
    text = base::concat(
        dropped(),
        " steps of records and waits were dropped, as they came faster than they could be read");
  }
  if (!cut_short.empty()) {
    text += base::concat(text.empty() ? "" : ", and ", "it ended early: ", cut_short);
  }
  return text;
}

}  // namespace evring::cli
