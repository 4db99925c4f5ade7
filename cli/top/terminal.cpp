#include "cli/top/terminal.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "base/environment.hpp"
#include "cli/common/output.hpp"
#include "cli/common/table.hpp"

namespace evring::cli {
namespace {

// The alternate screen, no cursor, and no wrapping, which wide characters would otherwise cause.
constexpr const char* kEnterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr const char* kLeaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l";

// Errors are ignored, since a terminal that has hung up needs no restoring.
void send_to_screen(const char* codes) noexcept {
  std::fputs(codes, stdout);
  std::fflush(stdout);
}

// Uses SIGTSTP and not SIGSTOP, because the kernel discards SIGTSTP where no shell could resume the
// process, as under `ssh -t` or `docker exec`.
void suspend_as_job() noexcept {
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTSTP);
  raise(SIGTSTP);
  pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);
}

}  // namespace

bool Terminal::is_available() {
  return isatty(STDOUT_FILENO) != 0 && base::environment("TERM") != "dumb";
}

Terminal::Terminal() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGTSTP, SIGWINCH}) {
    sigaddset(&signals, signal);
  }
  signals_ =
      base::UniqueFd(base::checked(signalfd(-1, &signals, SFD_CLOEXEC), "watch for signals"));
  pthread_sigmask(SIG_BLOCK, &signals, &mask_before_);
  if (termios modes{}; tcgetattr(STDIN_FILENO, &modes) == 0) {
    modes_before_ = modes;
  }
  enter();
}

Terminal::~Terminal() {
  leave();
  pthread_sigmask(SIG_SETMASK, &mask_before_, nullptr);
}

void Terminal::enter() const noexcept {
  if (modes_before_) {
    termios modes = *modes_before_;
    modes.c_lflag &= ~tcflag_t{ICANON | ECHO};
    modes.c_cc[VMIN] = 1;
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
  }
  send_to_screen(kEnterScreen);
}

void Terminal::leave() const noexcept {
  send_to_screen(kLeaveScreen);
  if (modes_before_) {
    tcsetattr(STDIN_FILENO, TCSANOW, &*modes_before_);
  }
}

Size Terminal::size() {
  winsize window{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
  return window.ws_row != 0 && window.ws_col != 0 ? Size{window.ws_row, window.ws_col}
                                                  : Size{24, 80};
}

void Terminal::draw(const std::vector<Line>& lines) {
  constexpr std::array kStyles = {"", "\x1b[7m", "\x1b[1m"};  // Plain, reversed, bold.
  const auto [rows, columns] = size();
  std::string frame;
  for (std::size_t row = 0; row < rows; ++row) {
    const Line line = row < lines.size() ? lines[row] : Line{};
    frame += base::concat("\x1b[", row + 1, ";1H\x1b[K", kStyles.at(line.style));
    if (line.style == Line::kHeading) {
      frame += std::string(columns, ' ') + '\r';
    }
    frame += clip(line.text, columns) + "\x1b[m";
  }
  write_out(frame);
}

Terminal::Input Terminal::wait(base::Deadline deadline) const {
  std::array<pollfd, 2> polled = {
      {{signals_.get(), POLLIN, 0}, {modes_before_ ? STDIN_FILENO : -1, POLLIN, 0}}};
  const timespec left = base::to_timespec(deadline.left());
  if (ppoll(polled.data(), polled.size(), &left, nullptr) <= 0) {
    return Input::kNone;
  }
  if (polled[0].revents != 0) {
    return take_signal();
  }
  char key = 0;
  return read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q' ? Input::kQuit
                                                                      : Input::kRedraw;
}

Terminal::Input Terminal::take_signal() const {
  signalfd_siginfo signal{};
  base::checked(read(signals_.get(), &signal, sizeof signal), "read a signal");
  if (signal.ssi_signo == SIGTSTP) {
    leave();
    suspend_as_job();
    enter();
  }
  return signal.ssi_signo == SIGTSTP || signal.ssi_signo == SIGWINCH ? Input::kRedraw
                                                                     : Input::kQuit;
}

}  // namespace evring::cli
