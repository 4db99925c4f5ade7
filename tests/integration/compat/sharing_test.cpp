// Clients on the released and on the current library share events, in both directions.
#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "tests/integration/compat/stages.hpp"

namespace evring::test {
namespace {

class OldAndNewClients : public AtEachStage {
 protected:
  // Runs `scene` with an old sender and a new receiver, and then the other way round. The sender
  // has created the event `name`, and the receiver has opened it.
  static void in_both_directions(
      const std::function<void(Puppet& sender, Puppet& receiver, const std::string& name)>& scene) {
    for (const bool sender_is_old : {true, false}) {
      const std::string name = sender_is_old ? "old to new" : "new to old";
      SCOPED_TRACE(name);
      Puppet sender(sender_is_old ? Version::kReleased : Version::kCurrent, "sender");
      Puppet receiver(sender_is_old ? Version::kCurrent : Version::kReleased, "receiver");
      sender.run({"create-in", name, name, "weights"});
      receiver.run({"open", name});
      scene(sender, receiver, name);
    }
  }

  // Returns once a thread of the receiver is asleep, and so needs a wake-up.
  void begin_wait(Puppet& receiver, const Puppet::Words& command) {
    receiver.begin(command);
    ASSERT_TRUE(eventually([&] { return deployment().count_waits() == 1; }));
  }
};
EVRING_AT_EACH_STAGE(OldAndNewClients);

TEST_P(OldAndNewClients, WakeEachOther) {
  in_both_directions([&](Puppet& sender, Puppet& receiver, const std::string& name) {
    begin_wait(receiver, {"wait-ahead", name, "1"});
    sender.run({"record", name});
    EXPECT_EQ(receiver.answer(), "completed");

    sender.run({"promise", name});
    EXPECT_EQ(receiver.ask({"query-latest", name}), "pending");
    begin_wait(receiver, {"wait", name, "2"});
    sender.run({"complete", name});
    EXPECT_EQ(receiver.answer(), "completed");

    receiver.run({"record", name});
    const std::string info = "name=" + name + " group=" + name + " label=weights sequence=3";
    EXPECT_EQ(sender.ask({"info", name}), info);
    EXPECT_EQ(receiver.ask({"info", name}), info);
  });
}

TEST_P(OldAndNewClients, OpenEachOthersHandlesAsBytesAndAsText) {
  in_both_directions([](Puppet& sender, Puppet& receiver, const std::string& name) {
    sender.run({"record", name});
    sender.run({"promise", name});
    const std::string event = sender.run({"export", name});
    const std::string first = sender.run({"export-fence", name, "1"});
    const std::string second = sender.run({"export-fence", name, "2"});
    EXPECT_EQ(receiver.ask({"from-text", sender.run({"export-text", name})}), event);
    EXPECT_EQ(receiver.ask({"from-text", sender.run({"export-fence-text", name, "2"})}), second);

    receiver.run({"import", "imported", event});
    EXPECT_EQ(receiver.ask({"query-latest", "imported"}), "pending");
    EXPECT_EQ(receiver.ask({"query-fence", first}), "completed");
    EXPECT_EQ(receiver.ask({"query-fence", second}), "pending");
    sender.run({"complete", name});
    EXPECT_EQ(receiver.ask({"query-latest", "imported"}), "completed");
    EXPECT_EQ(receiver.ask({"query-fence", second}), "completed");
  });
}

TEST_P(OldAndNewClients, LearnOfEachOthersDeathsWithTheCulprit) {
  in_both_directions([&](Puppet& sender, Puppet& receiver, const std::string& name) {
    receiver.run({"create-in", name + " too", name, "in the same group"});
    sender.run({"record", name});
    sender.run({"promise", name});
    begin_wait(receiver, {"wait", name, "2"});
    sender.kill();
    EXPECT_EQ(receiver.answer(), sender.blamed_for("ProducerLost"));
    EXPECT_EQ(receiver.ask({"wait", name + " too", "1"}), sender.blamed_for("ProducerLost"));
    EXPECT_EQ(receiver.ask({"query", name, "1"}), "completed");
  });
}

TEST_P(OldAndNewClients, LearnThatAProducerHasDied) {
  in_both_directions([](Puppet& sender, Puppet& receiver, const std::string& name) {
    sender.run({"produce", name});
    sender.kill();
    EXPECT_EQ(receiver.ask({"wait", name, "1"}), sender.blamed_for("ProducerLost"));
  });
}

TEST_P(OldAndNewClients, LearnThatAProducerHasClosed) {
  in_both_directions([](Puppet& sender, Puppet& receiver, const std::string& name) {
    sender.run({"produce", name});
    sender.run({"close", name});
    EXPECT_EQ(receiver.ask({"wait", name, "1"}), sender.blamed_for("ProducerClosed"));
  });
}

TEST_P(OldAndNewClients, LearnOfEachOthersAbortsWithTheReason) {
  in_both_directions([](Puppet& sender, Puppet& receiver, const std::string& name) {
    sender.run({"abort", name, "bad batch"});
    EXPECT_EQ(receiver.ask({"wait", name, "1"}), sender.blamed_for("Aborted") + ": bad batch");
  });
}

}  // namespace
}  // namespace evring::test
