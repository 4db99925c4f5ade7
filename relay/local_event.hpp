// An event of this host, as the relay's logic sees it. node.hpp has the real one.
#pragma once

#include <evring/mirroring.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "evring/internal/v1/relay.pb.h"

namespace evring::relay {

namespace wire = internal::v1::relay;

using EventId = std::uint64_t;

class LocalEvent {
 public:
  virtual ~LocalEvent() = default;

  virtual evring_progress progress() = 0;
  virtual wire::Description describe() = 0;
  virtual wire::Failure failure() = 0;
  virtual void fail(const wire::Failure& failure) = 0;
  [[nodiscard]] virtual std::string handle() const = 0;

  // For a mirror. Naming it throws kAlreadyExists if the name is taken.
  virtual void advance(const evring_progress& progress) = 0;
  virtual void set_origin(const wire::Description& description) = 0;
  virtual void set_name(const std::string& name) = 0;

  // Called after the event has changed, and about once a second with `is_routine`. It returns
  // whether it has found a change.
  std::function<bool(bool is_routine)> on_news;
};

using MirrorFactory = std::function<std::unique_ptr<LocalEvent>(const wire::Description&)>;

}  // namespace evring::relay
