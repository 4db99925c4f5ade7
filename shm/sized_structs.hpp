// The structs of the C ABI that start with their `size`, and so can grow at the end. A program
// passes the size that its headers had, which may be older or newer than this library.
//
// A new field must lie wholly beyond the struct's last size, not in its padding, or `size` would
// not tell whether a program knows of it.
#pragma once

#include <evring/evring.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "base/error.hpp"

namespace evring::shm {

// Where a struct's fields ended when it was first released. Every program has at least these.
template <class Struct>
inline constexpr std::size_t kFirstSize = SIZE_MAX;
template <>
inline constexpr std::size_t kFirstSize<evring_event_options> =
    offsetof(evring_event_options, label) + sizeof(evring_event_options::label);
template <>
inline constexpr std::size_t kFirstSize<evring_wait_options> =
    offsetof(evring_wait_options, status) + sizeof(evring_wait_options::status);
template <>
inline constexpr std::size_t kFirstSize<evring_pool_options> =
    offsetof(evring_pool_options, no_reuse) + sizeof(evring_pool_options::no_reuse);
template <>
inline constexpr std::size_t kFirstSize<evring_event_info> =
    offsetof(evring_event_info, label) + sizeof(evring_event_info::label);
template <>
inline constexpr std::size_t kFirstSize<evring_buffer_options> =
    offsetof(evring_buffer_options, name) + sizeof(evring_buffer_options::name);
template <>
inline constexpr std::size_t kFirstSize<evring_buffer_info> =
    offsetof(evring_buffer_info, name) + sizeof(evring_buffer_info::name);
template <>
inline constexpr std::size_t kFirstSize<evring_channel_options> =
    offsetof(evring_channel_options, name) + sizeof(evring_channel_options::name);
template <>
inline constexpr std::size_t kFirstSize<evring_channel_info> =
    offsetof(evring_channel_info, name) + sizeof(evring_channel_info::name);
template <>
inline constexpr std::size_t kFirstSize<evring_slot_options> =
    offsetof(evring_slot_options, tag) + sizeof(evring_slot_options::tag);

// A larger size is taken for an uninitialised one.
inline constexpr std::uint32_t kMaxOptionsSize = 4096;

[[noreturn]] inline void refuse_newer_options() {
  base::fail(base::Code::kUnsupported,
             "the options use a flag or field that libevring " EVRING_VERSION_TEXT " lacks");
}

// Copies the fields that both sides know, and leaves the others of `options` as they are.
template <class Options>
void read_options_of_another_size(const Options* given, Options& options) {
  static_assert(kFirstSize<Options> <= sizeof(Options), "give the struct a kFirstSize");
  if (given->size < kFirstSize<Options> || given->size > kMaxOptionsSize) {
    base::fail(base::Code::kInvalidArgument, "the options' size is ", given->size,
               "; start from their EVRING_*_OPTIONS_INIT");
  }
  const std::span bytes(reinterpret_cast<const char*>(given), given->size);
  const std::size_t common = std::min(bytes.size(), sizeof options);
  if (std::ranges::any_of(bytes.subspan(common), [](char byte) { return byte != 0; })) {
    refuse_newer_options();
  }
  std::memcpy(&options, bytes.data(), common);
}

// An older program gets the defaults for the fields that it lacks. A newer one must leave zero
// whatever this library lacks.
template <class Options>
Options read_options(const Options* given, Options defaults, std::uint32_t known_flags) {
  Options options = defaults;
  if (given == nullptr) {
    return options;
  }
  if (given->size == sizeof options) [[likely]] {
    options = *given;
  } else {
    read_options_of_another_size(given, options);
  }
  if ((options.flags & ~known_flags) != 0) {
    refuse_newer_options();
  }
  return options;
}

// Writes the fields that both sides know, and sets `out.size` to how many bytes those are.
template <class Info>
void write_info(Info known, Info& out) {
  static_assert(kFirstSize<Info> <= sizeof(Info), "give the struct a kFirstSize");
  if (out.size < kFirstSize<Info>) {
    base::fail(base::Code::kInvalidArgument, "info->size is ", out.size,
               "; set it to sizeof *info");
  }
  known.size = std::min<std::uint32_t>(out.size, sizeof known);
  std::memcpy(&out, &known, known.size);
}

}  // namespace evring::shm
