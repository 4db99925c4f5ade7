// A client dies at each step of each call that changes the arena.
#include "tests/integration/failure/steps.hpp"
#include "tests/support/board.hpp"

namespace evring::test {
namespace {

// Has a victim die over record 2 of a new event, for which a thread sleeps, and says what became
// of it. Unless the victim left no trace, nobody else does anything that could wake the thread.
std::string fate_of_record(const Stage& stage, const std::function<pid_t(Event&)>& kill_victim) {
  Event event;
  event.record(kHost);
  Sleeper sleeper(event.fence(2));
  const pid_t victim = kill_victim(event);
  const bool untouched = is_intact(stage.daemon(), event) && event.fence().sequence() == 1;
  if (untouched) {
    event.record(kHost, 2);
  }
  const Verdict verdict = sleeper.verdict();
  EXPECT_EQ(verdict_of(event.fence(2)), verdict);
  EXPECT_TRUE(event.fence(1).query());
  stage.expect_no_leak(1);
  if (verdict == kCompleted) {
    EXPECT_NO_THROW(event.record(kHost, 3));
    return untouched ? "untouched" : "completed";
  }
  return base::concat(base::name_of(static_cast<base::Code>(verdict.status)),
                      verdict.culprit == victim ? ""
                      : verdict.culprit == 0    ? " by nobody"
                                                : " by another");
}

Work opening(const Event& event) {
  return [&event] { static_cast<void>(event.query()); };
}

STEPS_TEST(OfARecord) {
  const Stage stage;
  Steps steps(5);
  const Story story = steps.run([&] {
    return fate_of_record(stage, [&](Event& event) {
      return steps.kill_in([&] { event.record(kHost); }, opening(event));
    });
  });
  EXPECT_EQ(story, (Story{"untouched", "ProducerLost", "completed"}));
}

STEPS_TEST(OfAPromise) {
  const Stage stage;
  Steps steps(5);
  const Story story = steps.run([&] {
    const Shared<Payload> payload;
    std::string fate = fate_of_record(stage, [&](Event& event) {
      return steps.kill_in(
          [&] {
            Promise promise = event.begin();
            payload->fill(1);
            promise.complete();
          },
          opening(event));
    });
    EXPECT_EQ(payload->holds(1), fate == "completed");
    return fate;
  });
  EXPECT_EQ(story, (Story{"untouched", "ProducerLost", "completed"}));
}

STEPS_TEST(OfAProducersOpen) {
  const Stage stage;
  Steps steps(2);
  const Story story = steps.run([&] {
    return fate_of_record(stage, [&](Event& event) {
      std::optional<Event> opened;
      return steps.kill_in(
          [&] { opened = Event::from_ipc_handle(event.ipc_handle(), {.producer = true}); });
    });
  });
  EXPECT_EQ(story, (Story{"untouched", "ProducerLost"}));
}

STEPS_TEST(OfAProducersClose) {
  const Stage stage;
  Steps steps(4);
  const Story story = steps.run([&] {
    return fate_of_record(stage, [&](Event& event) {
      std::optional<Event> opened;
      return steps.kill_in(
          [&] { opened->close(); },
          [&] { opened = Event::from_ipc_handle(event.ipc_handle(), {.producer = true}); });
    });
  });
  EXPECT_EQ(story, (Story{"ProducerLost", "ProducerClosed"}));
}

STEPS_TEST(OfAnAbort) {
  const Stage stage;
  Steps steps(7);
  const Story story = steps.run([&] {
    return fate_of_record(stage, [&](Event& event) {
      return steps.kill_in([&] { event.abort("on purpose"); }, opening(event));
    });
  });
  EXPECT_EQ(story, (Story{"Aborted by nobody", "Aborted"}));
}

// Each newcomer takes over the one block, and tries its first ring first.
STEPS_TEST(OfACreateOnABrokenEventsRing) {
  const Stage stage;
  Steps steps(40);
  const Story story = steps.run([&] {
    const Shared<Handle> failed;
    in_child([&] {
      Promise promise = Event().begin();
      *failed = promise.fence().ipc_handle();
      promise.fail("on purpose");
    });
    stage.expect_no_leak(0);
    std::optional<Event> created;
    steps.kill_in([&] { created.emplace(EventOptions{"name", "group", "label", {}, {}, true}); });
    stage.expect_no_leak(0);

    std::string seen = "Expired";
    try {
      seen = failure_of(Fence::from_ipc_handle(*failed)).reason();
    } catch (const Expired&) {  // NOLINT(bugprone-empty-catch)
    }
    in_child([&] {
      Event heir({.name = "name"});
      EXPECT_EQ(ring_of(stage.arena(), heir.ipc_handle()).index(),
                ring_of(stage.arena(), *failed).index());
      Promise promise = heir.begin(1);
      EXPECT_FALSE(heir.query());
      promise.complete();
      EXPECT_TRUE(heir.query());
      EXPECT_THROW(Fence::from_ipc_handle(*failed), Expired);
    });
    return seen;
  });
  EXPECT_EQ(story, (Story{"on purpose", "Expired"}));
}

STEPS_TEST(OfACloseThatIsOvertakenByTheOtherProducersDeath) {
  const Stage stage;
  Steps steps(4);
  steps.run([&] {
    Event event;
    Peer dying = producer_of(event);
    Peer closing([&](Channel& parent) {
      event.declare_producer();
      parent.notify();
      steps.interrupt(SIGSTOP, [&] { event.close(); });
    });
    await_stop(closing);
    dying.kill();
    settle(stage.daemon());
    closing.resume();
    const Verdict verdict = verdict_of(event.fence(1));
    EXPECT_TRUE(verdict == closed(closing.pid()) || verdict == lost(dying.pid()))
        << verdict << ", but " << closing.pid() << " closed and " << dying.pid() << " died";
    return "";
  });
}

}  // namespace
}  // namespace evring::test
