// The files that belong to a daemon, all beside its socket, so that a container needs one mount.
#pragma once

#include <string>

namespace evring::base {

inline constexpr const char* kSystemFolder = "/run/evring";

inline std::string socket_in(const std::string& folder) { return folder + "/evring.sock"; }
inline std::string descriptor_socket_of(const std::string& socket) { return socket + ".fd"; }
inline std::string lock_file_of(const std::string& socket) { return socket + ".lock"; }
inline std::string state_file_of(const std::string& socket) { return socket + ".state"; }

// Only an embedded daemon has these.
inline std::string log_file_of(const std::string& socket) { return socket + ".log"; }
inline std::string saved_arena_of(const std::string& socket) { return socket + ".arena"; }
inline std::string start_lock_of(const std::string& socket) { return socket + ".start"; }

}  // namespace evring::base
