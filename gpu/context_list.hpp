#pragma once

#include <mutex>

#include "base/append_list.hpp"

namespace evring::gpu {

// The contexts that a driver has seen. None is ever removed, so looking one up takes no lock.
template <class T>
class ContextList : base::AppendList<T> {
 public:
  using base::AppendList<T>::find;
  using base::AppendList<T>::for_each;

  // Constructs one from `arguments` if none matches. Threads that race get the same one.
  T& find_or_add(const auto& matches, const auto&... arguments) {
    if (T* known = find(matches)) [[likely]] {
      return *known;
    }
    const std::scoped_lock lock(mutex_);
    T* known = find(matches);
    return known != nullptr ? *known : this->emplace(arguments...);
  }

 private:
  std::mutex mutex_;
};

}  // namespace evring::gpu
