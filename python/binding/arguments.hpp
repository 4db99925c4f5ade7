// Python's values as the C ABI wants them, and back.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "python/binding/binding.hpp"

namespace evring::python {

EVRING_ANNOTATED(Flag, "bool");  // PyTorch takes numbers too.
EVRING_ANNOTATED(DeviceLike, "evring._types.DeviceLike");
EVRING_ANNOTATED(HandleLike, "evring._types.HandleLike");
EVRING_ANNOTATED(WaitPolicy, "evring._types.WaitPolicy");
EVRING_ANNOTATED(Kind, "evring._types.Kind");
EVRING_ANNOTATED(Self, "typing_extensions.Self");

using Reduction = nb::typed<nb::tuple, nb::any, nb::ellipsis>;
using Seconds = std::optional<double>;
using Sequence = std::optional<std::int64_t>;
using Text = std::optional<std::string>;

bool is_set(const Flag& flag);

// None and infinity are for ever.
std::int64_t nanoseconds_of(Seconds seconds, const char* name = "timeout");

// The sequence that a new record must get; 0 for any.
std::uint64_t expected_of(Sequence sequence);

// Borrows from `text`. Null for None.
const char* c_string_of(const Text& text, const char* name);
const char* c_string_of(const std::string& text, const char* name);

evring_backend backend_of(nb::handle kind);
const char* name_of(evring_backend kind) noexcept;
evring_device device_of(const DeviceLike& device);
evring_wait_policy policy_of(const WaitPolicy& policy, bool blocking = false);

// From 64 bytes in any buffer, or from their text.
evring_handle handle_of(const HandleLike& handle);

// Nothing if the event cannot be shared.
inline std::optional<evring_handle> try_export(evring_event* event) noexcept {
  evring_handle handle;
  return evring_event_export(event, &handle) == EVRING_OK ? std::optional(handle) : std::nullopt;
}

inline nb::bytes bytes_of(const evring_handle& handle) {
  return nb::bytes(handle.bytes, sizeof handle.bytes);
}

}  // namespace evring::python
