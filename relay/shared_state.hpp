// What a relay's links and followers have in common.
#pragma once

#include <grpcpp/completion_queue.h>

#include <functional>
#include <memory>
#include <string>

#include "relay/credentials.hpp"
#include "relay/exports.hpp"
#include "relay/mirrors.hpp"
#include "relay/options.hpp"

namespace evring::relay {

// The tag of an operation on the queue. The relay calls it with its lock held, and deletes it.
using Completion = std::function<void(bool has_succeeded)>;
inline void* when_done(Completion completion) { return new Completion(std::move(completion)); }

struct SharedState {
  Options options;
  Credentials credentials;
  wire::Hello hello;
  grpc::ServerCompletionQueue* queue = nullptr;
  Exports exports;
  Mirrors::Rules rules{};
  bool is_ending = false;  // Its job is over on this node.
};

// Writes a line to standard error, unless it has done so very often lately.
void warn(const std::string& message);

}  // namespace evring::relay
