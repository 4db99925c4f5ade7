// The library's protocol without the library, for playing clients that are newer, older or wrong.
#pragma once

#include <evring/internal/v1/client_service.pb.h>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "base/fd.hpp"
#include "shm/arena.hpp"

namespace evring::test {

// One call to ClientService, from bytes to bytes. Like all below, it throws base::Error.
std::string call_internal(const std::string& socket, std::string_view method,
                          std::string_view request);

// As this version of the library sends it.
internal::v1::AttachRequest attach_request();

// Maps the arena of the caller's domain, and leaves the client slot that comes with it unused.
shm::Arena fetch_arena(const std::string& socket);
shm::Arena fetch_arena(const std::string& socket, const shm::ArenaId& id);

void offer_arena(const std::string& socket, int fd);

// Recomputes the offsets from the strides and counts.
shm::Geometry laid_out(shm::Geometry geometry);

// An empty arena with any header, right or wrong.
base::UniqueFd forge_arena(const shm::Geometry& geometry, bool sealed = true);

// Just enough HTTP/2 to write gRPC by hand.
namespace http2 {

inline constexpr std::string_view kPreface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
using Fields = std::initializer_list<std::pair<std::string_view, std::string_view>>;

std::string settings();
// Names and values have fewer than 127 bytes.
std::string headers(std::uint32_t stream, Fields fields, bool is_last);
std::string message(std::uint32_t stream, std::string_view bytes, bool is_last);
std::string request(std::uint32_t stream, std::string_view path, std::string_view bytes);

}  // namespace http2
}  // namespace evring::test
