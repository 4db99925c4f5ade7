#include "python/binding/gil.hpp"

#include <atomic>

namespace evring::python {
namespace {

std::atomic<unsigned long> main_thread_id = 0;
ReleasedGil* blocked_main_thread = nullptr;  // Used by that thread alone.
std::atomic<evring_interrupt_check> replaced_check = nullptr;

void take_gil(PyThreadState* thread) noexcept {
  run_python([thread] { PyEval_RestoreThread(thread); });
}

bool is_interrupted() {
  if (is_main_thread() && blocked_main_thread != nullptr && blocked_main_thread->handle_signals()) {
    return true;
  }
  const evring_interrupt_check next = replaced_check.load();
  return next != nullptr && next();
}

}  // namespace

void install_interrupt_check() noexcept {
  if (const auto replaced = evring_set_interrupt_check(is_interrupted);
      replaced != is_interrupted) {
    replaced_check.store(replaced);
  }
}

void answer_signals_on(unsigned long main_thread) noexcept {
  if (main_thread_id.exchange(main_thread) != main_thread) {
    blocked_main_thread = nullptr;
  }
}

bool is_main_thread() noexcept {
  return PyThread_get_thread_ident() == main_thread_id.load(std::memory_order_relaxed);
}

ReleasedGil::ReleasedGil() noexcept : thread_(PyEval_SaveThread()), is_main_(is_main_thread()) {
  if (is_main_) {
    outer_ = std::exchange(blocked_main_thread, this);
  }
}

ReleasedGil::~ReleasedGil() {
  if (is_main_) {
    blocked_main_thread = outer_;
  }
  take_gil(thread_);
}

bool ReleasedGil::handle_signals() noexcept {
  if (!has_raised_) {
    blocked_main_thread = nullptr;
    take_gil(thread_);
    has_raised_ = PyErr_CheckSignals() != 0;
    thread_ = PyEval_SaveThread();
    blocked_main_thread = this;
  }
  return has_raised_;
}

}  // namespace evring::python
