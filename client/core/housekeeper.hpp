#pragma once

#include <mutex>
#include <set>

#include "base/append_list.hpp"
#include "client/core/attachment.hpp"

namespace evring::client {

// The library's second thread, which only a process that uses a GPU has. It notices contexts that
// have faulted or been destroyed, and lets go of finished waits ahead. It is apart from the Keeper
// because a call into a GPU driver can block for as long as a stream waits.
class Housekeeper {
 public:
  // Never destroyed.
  explicit Housekeeper(const base::AppendList<Attachment>& attachments);

  // Has it look for pending records again.
  void note_stream_record() noexcept {
    if (!has_news_.load()) {
      has_news_.store(true);
    }
  }

  // At exit, before the driver tears itself down.
  void stop();

 private:
  void run();
  void probe_contexts();

  const base::AppendList<Attachment>& attachments_;
  std::atomic<bool> has_news_ = false;
  std::set<gpu::Context*> had_debts_;
  std::timed_mutex working_;
  std::atomic<bool> stopped_ = false;
};

}  // namespace evring::client
