// The real grpcurl, which knows nothing of evring but what reflection tells it.
#include <grpc/status.h>

#include <algorithm>
#include <evring/evring.hpp>
#include <map>
#include <sstream>

#include "tests/integration/cli/scenes.hpp"

namespace evring::test {
namespace {

constexpr int kCommandNotFound = 127;

// How grpcurl exits when a call fails.
constexpr int exit_code_of(grpc_status_code status) { return 64 + status; }

class Grpcurl : public testing::Test {
 protected:
  void SetUp() override {
    if (run_command({"grpcurl", "-version"}).exit_code == kCommandNotFound) {
      GTEST_SKIP() << "grpcurl is not on PATH; scripts/test installs it";
    }
  }

  Words call_words(const std::string& method, const std::string& request) const {
    return {"grpcurl",
            "-plaintext",
            "-emit-defaults",
            "-d",
            request,
            "unix://" + daemon_.socket(),
            "evring.v1.EventService/" + method};
  }

  CommandResult call(const std::string& method, const std::string& request) const {
    return run_command(call_words(method, request));
  }

  Daemon daemon_{{.admin_socket = true}};
};

std::string replace_all(std::string text, const std::string& from, const std::string& to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

// Each grpcurl command on the page is followed by a comment with a part of what it prints. The
// page's other shell lines that matter are its assignments.
TEST_F(Grpcurl, EveryLineOfTheOperationsPageDoesWhatItSays) {
  const Child recorder(stuck_recorder);
  recorder.await();
  Child waiter(grads_waiter);
  await_waits(1);

  std::string page = read_file(build_root() / "docs/operations.md");
  for (const auto& [theirs, ours] :
       std::map<std::string, std::string>{{"/run/evring", daemon_.dir().path()},
                                          {"4242", std::to_string(recorder.pid())},
                                          {"user:1001", "user:" + std::to_string(geteuid())},
                                          {"sudo ", ""},
                                          {"\\\n", ""}}) {
    page = replace_all(page, theirs, ours);
  }
  std::istringstream lines(page);
  std::string assignments;
  std::size_t commands = 0;
  for (std::string line, comment; std::getline(lines, line);) {
    if (line.find("=unix://") != std::string::npos) {
      assignments += line + '\n';
    } else if (line.find("grpcurl -") != std::string::npos) {
      ASSERT_TRUE(std::getline(lines, comment) && comment.starts_with("# ")) << line;
      const CommandResult result = run_command({"sh", "-uc", assignments + line});
      EXPECT_TRUE(has(result.out + result.err, comment.substr(2))) << line;
      EXPECT_EQ(result.exit_code != 0, comment.starts_with("# Message: ")) << line;
      ++commands;
    }
  }
  EXPECT_GE(commands, 15);
  waiter.join();
}

TEST_F(Grpcurl, SharesAnEventWithAProgram) {
  const std::string job = R"({"name": "job"})";
  const std::string handle = json_value(output_of(call("CreateEvent", job)), "handle");
  Child program([&](Channel& parent) {
    Event event = Event::open("job");
    EXPECT_EQ(event.ipc_handle().text(), handle);
    event.fence(1).synchronize(kHangGuard);
    Promise promise = event.begin();
    parent.notify();
    parent.await();
    promise.complete();
  });

  EXPECT_EQ(json_value(output_of(call("RecordEvent", job)), "sequence"), "1");
  program.await();
  EXPECT_EQ(json_value(output_of(call("QueryEvent", job)), "state"), "PENDING");
  EXPECT_TRUE(exits(call("WaitEvent", R"({"name": "job", "timeout": "0.05s"})"),
                    exit_code_of(GRPC_STATUS_DEADLINE_EXCEEDED), "Timeout"));

  Command waiter(call_words("WaitEvent", R"({"handle": ")" + handle + R"("})"));
  await_waiter();
  program.notify();
  const std::string record = output_of(waiter.finish());
  EXPECT_EQ(json_value(record, "sequence"), "2");
  EXPECT_EQ(json_value(record, "state"), "COMPLETED");
  program.join();

  output_of(call("DeleteEvent", job));
  EXPECT_TRUE(exits(call("GetEvent", job), exit_code_of(GRPC_STATUS_NOT_FOUND), "NotFound"));
  in_child([] { EXPECT_THROW(Event::open("job"), NotFound); });
}

TEST_F(Grpcurl, WatchesAndAbortsAProgramsEvent) {
  Child program([](Channel& parent) {
    Event event({.name = "job"});
    parent.send(event.ipc_handle().text());
    parent.await();
    event.record(kHost);
    EXPECT_THROW(event.fence(2).synchronize(kHangGuard), Aborted);
    parent.await();
  });
  const auto handle = program.receive<std::string>();

  Command watcher(call_words("WatchEvents", R"({"name": "job"})"));
  ASSERT_TRUE(prints_soon(watcher, "EXISTING"));
  program.notify();
  ASSERT_TRUE(prints_soon(watcher, "PROGRESSED"));
  const std::string event = output_of(call("AbortEvent", R"({"name": "job", "reason": "stuck"})"));
  EXPECT_EQ(json_value(event, "cause"), "Aborted");
  EXPECT_TRUE(has(output_of(watcher.finish()), R"("kind": "BROKEN")"));
  EXPECT_TRUE(exits(call("WaitEvent", R"({"sequence": 2, "handle": ")" + handle + R"("})"),
                    exit_code_of(GRPC_STATUS_ABORTED), "stuck"));
  program.notify();
  program.join();
}

TEST_F(Grpcurl, PagesThroughTheEvents) {
  const Words names{"a", "b", "c", "d", "e"};
  const Child program([&](Channel& parent) {
    std::vector<Event> events;
    for (const std::string& name : names) {
      events.emplace_back(EventOptions{.name = name});
    }
    parent.notify();
    sleep_until_killed();
  });
  program.await();

  Words listed;
  std::string token;
  do {
    const std::string page =
        output_of(call("ListEvents", R"({"page_size": 2, "page_token": ")" + token + R"("})"));
    const Words on_page = json_values(page, "name");
    ASSERT_LE(on_page.size(), 2U);
    listed = listed + on_page;
    ASSERT_LE(listed.size(), names.size());
    token = json_values(page, "next_page_token").at(0);
  } while (!token.empty());
  std::ranges::sort(listed);
  EXPECT_EQ(listed, names);
}

}  // namespace
}  // namespace evring::test
