#pragma once

#include <cstdint>
#include <optional>

#include "python/binding/memory_view.hpp"
#include "python/binding/streams.hpp"

namespace evring::python {

// The object behind evring.Slot. The GIL guards it.
class Slot {
 public:
  struct Terms {
    bool is_for_writing;
    bool is_read_only;
    Stream stream;
    bool is_stream_fixed;  // Otherwise the slot goes back after whatever is then current.
    bool is_on_torch_stream;
  };

  Slot(evring_slot* owned, const Terms& terms) noexcept
      : slot_(owned), terms_(terms), sequence_(owned->sequence) {}
  Slot(Slot&& other) noexcept
      : slot_(std::exchange(other.slot_, nullptr)),
        terms_(other.terms_),
        sequence_(other.sequence_) {}
  Slot& operator=(Slot&&) = delete;
  ~Slot();

  [[nodiscard]] evring_slot& get() const;
  [[nodiscard]] evring_slot& get_to_write() const;
  [[nodiscard]] bool is_held() const noexcept { return slot_ != nullptr; }
  [[nodiscard]] const Terms& terms() const noexcept { return terms_; }
  [[nodiscard]] std::uint64_t sequence() const noexcept { return sequence_; }

  [[nodiscard]] MemoryView view() const;
  void make_ready_for(nb::handle dlpack_stream) const;
  void move_to(const Stream& stream);
  void give_back(bool commits);

 private:
  [[nodiscard]] Stream last_stream() const;

  evring_slot* slot_;
  Terms terms_;
  std::uint64_t sequence_;
};

}  // namespace evring::python
