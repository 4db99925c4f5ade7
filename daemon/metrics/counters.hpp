#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/clock.hpp"

namespace prometheus {
class Collectable;
}

namespace evring::daemon {

// The series that are counted as things happen: calls and refusals. Thread-safe.
class Counters {
 public:
  enum class Refusal : std::uint8_t { kQuota, kPermission, kConnection, kFlood };

  Counters();
  ~Counters();

  // Each new `method` or `result` adds a series that is never removed, so neither may be text that
  // a client chose.
  void count_call(const std::string& method, const std::string& result,
                  std::optional<base::Nanos> duration);
  void count(Refusal refusal);

  [[nodiscard]] std::shared_ptr<prometheus::Collectable> collectable() const;

 private:
  struct Series;
  std::unique_ptr<Series> series_;
};

}  // namespace evring::daemon
