#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>

namespace evring::client {

// Things that are waiting to be used again, oldest first. Some are still busy, such as a ring that
// another process holds, and those go to the back.
template <class T>
class ReuseQueue {
 public:
  enum class Verdict : unsigned char { kTaken, kBusy, kGone };

  void push_fresh(T& item) {
    items_.push_front(&item);
    strain_ = 0;
  }
  void push_used(T& item) { items_.push_back(&item); }

  // Null when it is time to get more: all are busy, or so many that looking takes too long.
  T* take(const auto& try_take) {
    while (strain_ < items_.size()) {
      T* item = items_.front();
      items_.pop_front();
      const Verdict verdict = try_take(*item);
      if (verdict == Verdict::kTaken) {
        strain_ -= std::min(strain_, kBusyPerTaken);
        return item;
      }
      if (verdict == Verdict::kBusy) {
        items_.push_back(item);
        ++strain_;
      }
    }
    strain_ = 0;
    return nullptr;
  }

  [[nodiscard]] const T* peek(std::size_t place) const noexcept {
    return place < items_.size() ? items_[place] : nullptr;
  }
  [[nodiscard]] std::size_t size() const noexcept { return items_.size(); }

 private:
  // What a take may cost on average before the queue asks to grow.
  static constexpr std::size_t kBusyPerTaken = 4;

  std::deque<T*> items_;
  std::size_t strain_ = 0;
};

}  // namespace evring::client
