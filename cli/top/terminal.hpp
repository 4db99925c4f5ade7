// Full-screen drawing, keys and signals for `evring top`.
#pragma once

#include <termios.h>

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/fd.hpp"

namespace evring::cli {

struct Size {
  std::size_t rows;
  std::size_t columns;
};

struct Line {
  enum Style : std::uint8_t { kPlain, kHeading, kAlert };

  std::string text{};
  Style style = kPlain;
};

// Takes over the whole screen, and restores it when destroyed. It blocks the signals that would end
// the process before that, so it must be made before any thread.
class Terminal {
 public:
  enum class Input : std::uint8_t { kNone, kRedraw, kQuit };

  // Whether standard output is a terminal that can do this.
  static bool is_available();

  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  [[nodiscard]] static Size size();

  // Cuts off what does not fit.
  static void draw(const std::vector<Line>& lines);

  // Returns at a key or a signal, or at the deadline.
  [[nodiscard]] Input wait(base::Deadline deadline) const;

 private:
  void enter() const noexcept;
  void leave() const noexcept;
  [[nodiscard]] Input take_signal() const;

  sigset_t mask_before_{};
  base::UniqueFd signals_;
  std::optional<termios> modes_before_;  // Nothing if standard input is no terminal.
};

}  // namespace evring::cli
