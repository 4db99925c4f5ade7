#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "base/clock.hpp"

namespace evring::daemon {

// Names a call that is answered later, so that its caller can give it up.
using CallId = std::uint64_t;

// Waiting calls, found by what they wait for or by when they next need a look, so that no step
// costs more because of other calls.
template <class Subject, class Wait>
class CallTable {
 public:
  void add(CallId call, const Subject& subject, base::Instant due, Wait wait) {
    waits_.emplace(call, std::move(wait));
    places_.emplace(call, Place{subject, due});
    by_subject_.emplace(subject, call);
    by_due_.emplace(due, call);
  }

  bool erase(CallId call) {
    const auto place = places_.extract(call);
    if (place) {
      by_subject_.erase({place.mapped().subject, call});
      by_due_.erase({place.mapped().due, call});
      waits_.erase(call);
    }
    return !place.empty();
  }

  void set_due(CallId call, base::Instant due) {
    by_due_.erase({std::exchange(places_.at(call).due, due), call});
    by_due_.emplace(due, call);
  }

  [[nodiscard]] std::vector<CallId> waiting_for(const Subject& subject) const {
    return calls_in(by_subject_.lower_bound({subject, 0}),
                    by_subject_.upper_bound({subject, UINT64_MAX}));
  }
  [[nodiscard]] std::vector<CallId> due_at(base::Instant now) const {
    return calls_in(by_due_.begin(), by_due_.upper_bound({now, UINT64_MAX}));
  }
  [[nodiscard]] base::Instant next_due() const noexcept {
    return by_due_.empty() ? base::kNever : by_due_.begin()->first;
  }

  [[nodiscard]] const std::map<CallId, Wait>& all() const noexcept { return waits_; }

 private:
  struct Place {
    Subject subject;
    base::Instant due;
  };

  static std::vector<CallId> calls_in(auto first, auto last) {
    std::vector<CallId> calls;
    std::for_each(first, last, [&](const auto& entry) { calls.push_back(entry.second); });
    return calls;
  }

  std::map<CallId, Wait> waits_;
  std::map<CallId, Place> places_;
  std::set<std::pair<Subject, CallId>> by_subject_;
  std::set<std::pair<base::Instant, CallId>> by_due_;
};

}  // namespace evring::daemon
