// A client of the release's C++ API that runs the commands of a test, which come on standard input.
//
// A command is a verb, the key under which the puppet keeps an event, and the verb's arguments.
// Handles go to and fro as their 64 bytes. The answer to a command that fails starts with "error:
// ".
#include <unistd.h>

#include <evring/evring.hpp>
#include <functional>
#include <iostream>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tests/support/channel.hpp"

namespace {

using evring::Event;
using evring::Fence;
using evring::Handle;
using Words = std::vector<std::string>;

std::string bytes_of(const Handle& handle) {
  return {reinterpret_cast<const char*>(handle.bytes().data()), handle.bytes().size()};
}

std::span<const std::byte> as_handle(const std::string& bytes) {
  return std::as_bytes(std::span(bytes));
}

std::string state_of(bool completed) { return completed ? "completed" : "pending"; }

std::string describe(const evring::EventInfo& info) {
  return std::string("name=") + info.name + " group=" + info.group + " label=" + info.label +
         " sequence=" + std::to_string(info.sequence) + (info.finished ? " finished" : "");
}

// An abort's reason is the aborter's own text. The others are evring's, which may reword them.
std::string describe(const evring::Broken& failure) {
  const evring::Culprit& culprit = failure.culprit();
  return std::string(evring_status_name(failure.status())) + " by " + std::to_string(culprit.pid) +
         ", " + culprit.command + ", " + culprit.label +
         (failure.status() == EVRING_ABORTED ? ": " + failure.reason() : "");
}

class Puppet {
 public:
  std::string answer(Words command) {
    command_ = std::move(command);
    try {
      if (const auto action = actions_.find(word(0)); action != actions_.end()) {
        action->second();
        return "done";
      }
      return questions_.at(word(0))();
    } catch (const evring::Broken& failure) {
      return "error: " + describe(failure);
    } catch (const evring::Error& error) {
      std::cerr << word(0) << ": " << error.what() << '\n';
      return std::string("error: ") + evring_status_name(error.status());
    }
  }

 private:
  [[nodiscard]] const std::string& word(std::size_t index) const { return command_.at(index); }
  Event& event() { return events_.at(word(1)); }
  Fence fence() { return event().fence(std::stoull(word(2))); }
  void hold(Event event) { events_.insert_or_assign(word(1), std::move(event)); }

  Words command_;
  std::map<std::string, Event> events_;
  std::map<std::string, evring::Promise> promises_;

  const std::map<std::string, std::function<void()>> actions_ = {
      // create NAME, and open NAME. The name is the key.
      {"create", [this] { hold(Event({.name = word(1)})); }},
      {"open", [this] { hold(Event::open(word(1))); }},
      // create-in NAME GROUP LABEL
      {"create-in", [this] { hold(Event({.name = word(1), .group = word(2), .label = word(3)})); }},
      // import KEY HANDLE
      {"import", [this] { hold(Event::from_ipc_handle(as_handle(word(2)))); }},
      // abort KEY REASON
      {"abort", [this] { event().abort(word(2)); }},
      // The others take a KEY alone.
      {"produce", [this] { event().declare_producer(); }},
      {"record", [this] { event().record(evring::kHost); }},
      {"promise", [this] { promises_.emplace(word(1), event().begin()); }},
      {"complete", [this] { promises_.extract(word(1)).mapped().complete(); }},
      {"close", [this] { events_.erase(word(1)); }},
  };

  const std::map<std::string, std::function<std::string()>> questions_ = {
      // Answers with the library's version.
      {"attach", [] { return evring::attach(), evring_version(); }},
      // These take a KEY.
      {"export", [this] { return bytes_of(event().ipc_handle()); }},
      {"export-text", [this] { return event().ipc_handle().text(); }},
      {"info", [this] { return describe(event().info()); }},
      {"query-latest", [this] { return state_of(event().query()); }},
      // These take a KEY and a SEQUENCE.
      {"export-fence", [this] { return bytes_of(fence().ipc_handle()); }},
      {"export-fence-text", [this] { return fence().ipc_handle().text(); }},
      {"query", [this] { return state_of(fence().query()); }},
      {"wait", [this] { return fence().synchronize(), state_of(true); }},
      {"wait-ahead",
       [this] { return fence().wait(evring::kHost, {.ahead = true}), state_of(true); }},
      // from-text TEXT
      {"from-text", [this] { return bytes_of(Handle::from_text(word(1))); }},
      // query-fence HANDLE
      {"query-fence",
       [this] { return state_of(Fence::from_ipc_handle(as_handle(word(1))).query()); }},
  };
};

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): the test reports a puppet that has ended.
int main() {
  const evring::test::Channel test(STDIN_FILENO);
  Puppet puppet;
  for (;;) {
    Words command(test.receive<std::size_t>(std::chrono::hours(1)));
    for (std::string& word : command) {
      word = test.receive<std::string>();
    }
    test.send(puppet.answer(std::move(command)));
  }
}
