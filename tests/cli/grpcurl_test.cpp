// The real grpcurl, which knows nothing of evring but what reflection tells it.
#include <grpc/status.h>

#include <algorithm>
#include <evring/evring.hpp>

#include "tests/cli/fixture.hpp"
#include "tests/support/child.hpp"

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

  Words words(const Words& flags, const Words& arguments) const {
    return Words{"grpcurl", "-plaintext"} + flags + Words{"unix://" + daemon_.socket()} + arguments;
  }

  Words call_words(const std::string& method, const std::string& request) const {
    return words({"-emit-defaults", "-d", request}, {"evring.v1.EventService/" + method});
  }

  CommandResult call(const std::string& method, const std::string& request) const {
    return run_command(call_words(method, request));
  }

  std::string ask(const Words& arguments) const {
    return output_of(run_command(words({}, arguments)));
  }

 private:
  Daemon daemon_;
};

TEST_F(Grpcurl, ListsAndDescribesTheServices) {
  const std::string services = ask({"list"});
  EXPECT_TRUE(has(services, "evring.v1.EventService\n"));
  EXPECT_TRUE(has(services, "grpc.health.v1.Health\n"));
  EXPECT_TRUE(has(ask({"describe"}), "rpc WaitEvent"));
  EXPECT_TRUE(has(ask({"describe", "evring.v1.WaitEventRequest"}), "Duration timeout"));
}

TEST_F(Grpcurl, ChecksHealth) {
  EXPECT_EQ(json_value(ask({"grpc.health.v1.Health/Check"}), "status"), "SERVING");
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
