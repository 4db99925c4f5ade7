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
  // What `try_take` made of an item. One that is dropped leaves the queue untaken.
  enum class Attempt : unsigned char { kTaken, kBusy, kDropped };

  void push_fresh(T& item) {
    items_.push_front(&item);
    busy_seen_ = 0;
  }
  void push_used(T& item) { items_.push_back(&item); }

  // Null when it is time to get more: all are busy, or so many that looking takes too long.
  T* take(const auto& try_take) {
    for (std::size_t left = items_.size();
         left != 0 && busy_seen_ < std::max(items_.size(), kLeastPatience); --left) {
      T* item = items_.front();
      items_.pop_front();
      const Attempt attempt = try_take(*item);
      if (attempt == Attempt::kTaken) {
        busy_seen_ -= std::min(busy_seen_, kBusyPerTaken);
        return item;
      }
      if (attempt == Attempt::kBusy) {
        items_.push_back(item);
        ++busy_seen_;
      }
    }
    busy_seen_ = 0;
    return nullptr;
  }

  [[nodiscard]] const T* peek(std::size_t place) const noexcept {
    return place < items_.size() ? items_[place] : nullptr;
  }

 private:
  // How many busy items a take may pass over, on average, before the queue asks to grow.
  static constexpr std::size_t kBusyPerTaken = 4;
  // Growing takes a call to the daemon, which costs as much as passing over thousands.
  static constexpr std::size_t kLeastPatience = 16'384;

  std::deque<T*> items_;
  std::size_t busy_seen_ = 0;  // Less kBusyPerTaken for each take that succeeded.
};

}  // namespace evring::client
