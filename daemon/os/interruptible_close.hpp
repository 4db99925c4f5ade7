// A client can send a descriptor whose last close() sleeps for as long as it likes, such as a TCP
// socket that lingers over unsent data. That close also happens unasked: when the descriptor does
// not fit into a receive, and when a connection is closed with it unread. A signal ends the sleep.
#pragma once

#include <utility>

#include "base/fd.hpp"

namespace evring::daemon {

// While one exists, its thread gets a harmless signal every 250 µs, which ends a close() that
// sleeps.
class InterruptibleClose {
 public:
  InterruptibleClose() noexcept;
  InterruptibleClose(const InterruptibleClose&) = delete;
  InterruptibleClose& operator=(const InterruptibleClose&) = delete;
  ~InterruptibleClose();
};

// A socket that may hold unread descriptors from a client, and so is closed interruptibly.
class ClientSocket {
 public:
  explicit ClientSocket(base::UniqueFd fd) noexcept : fd_(std::move(fd)) {}
  ClientSocket(ClientSocket&&) noexcept = default;
  ClientSocket& operator=(ClientSocket&&) = delete;

  ~ClientSocket() {
    if (fd_) {
      const InterruptibleClose interruptible;
      fd_.reset();
    }
  }

  [[nodiscard]] int get() const noexcept { return fd_.get(); }

 private:
  base::UniqueFd fd_;
};

}  // namespace evring::daemon
