#include <sstream>

#include "tests/integration/trace/tracer.hpp"
#include "tests/support/child.hpp"
#include "tests/support/cuda_context.hpp"
#include "tests/support/cuda_driver.hpp"

namespace evring::test {
namespace {

// On the real GPU if there is one.
void load_some_cuda() {
  ASSERT_TRUE(cuda::load(std::filesystem::exists("/dev/nvidiactl") ? cuda::Flavor::kReal
                                                                   : cuda::Flavor::kSimulated));
}

TEST(TraceOfStreams, ShowsARecordUntilItIsSeenToCompleteAndTheStreamThatWaited) {
  const Daemon daemon;
  const Shared<Board> board;
  Tracer tracer;
  Child producer([&](Channel& parent) {
    load_some_cuda();
    set_label("producer");
    const cuda::Context context(board);
    cuda::Stream stream(context);
    Event event({.name = "ready"});
    stream.hold(board->gate);
    stream.record(event);
    stream.record(event);
    parent.send((std::ostringstream() << "stream " << stream.native()).str());
    parent.await();
  });
  const auto track = producer.receive<std::string>();
  Child consumer([&](Channel& parent) {
    load_some_cuda();
    set_label("consumer");
    const cuda::Context context(board);
    cuda::Stream stream(context);
    const Event event = Event::open("ready");
    stream.wait(event.fence(2));
    parent.notify();
    stream.synchronize();
    stream.wait(event.fence(1));
  });
  consumer.await();
  const std::uint64_t opened = std::chrono::steady_clock::now().time_since_epoch().count();
  board->gate.open();
  consumer.join();
  tracer.interrupt();

  const TraceFile file(tracer.path());
  const Slice& record = file.only("producer", "record ready", 2);
  const Slice& wait = file.only("consumer", "wait ready", 2);
  EXPECT_EQ(record.track, track);
  EXPECT_TRUE(wait.track.starts_with("stream 0x"));
  EXPECT_TRUE(
      std::ranges::is_sorted(std::array{record.begin, wait.begin, opened, record.end, wait.end}));
  EXPECT_EQ(record.arguments.at("end"), "completed, by this time");
  EXPECT_EQ(file.waiters_of(record), std::set{&wait});
  const Slice& needless = file.only("consumer", "wait ready", 1);
  EXPECT_EQ(needless.begin, needless.end);
  EXPECT_EQ(file.waiters_of(file.only("producer", "record ready", 1)), std::set{&needless});
}

}  // namespace
}  // namespace evring::test
