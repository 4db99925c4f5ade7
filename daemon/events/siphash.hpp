#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace evring::daemon {

using SipKey = std::array<std::uint64_t, 2>;

// SipHash-2-4, by Aumasson and Bernstein: without the key, nobody can choose inputs that collide.
// OpenSSL has it too, but its first use there adds 2 MB to a process.
std::uint64_t siphash(const SipKey& key, std::string_view bytes) noexcept;

}  // namespace evring::daemon
