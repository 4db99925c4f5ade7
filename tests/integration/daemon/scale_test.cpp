// A real daemon with a great many events. The benchmark has the times.
#include "tests/integration/daemon/users.hpp"
#include "tests/support/footprint.hpp"

namespace evring::test {
namespace {

TEST(ManyEvents, AreListedInFullPagesAndCostTheDaemonNoHeap) {
  constexpr int kEvents = kMemoryIsMeasurable ? 100'000 : 3000;
  Daemon daemon;
  domain_status(daemon);  // The domain's threads and server are not the events' doing.
  const std::int64_t before = memory_kib(daemon.pid(), "RssAnon");
  const Child holder([](Channel& parent) {
    const std::vector<Event> events(kEvents);
    parent.notify();
    sleep_until_killed();
  });
  holder.await();
  EXPECT_EQ(domain_status(daemon).events(), kEvents);

  v1::ListEventsRequest request;
  request.set_page_size(1000);
  for (int i = 0; i < 3; ++i) {
    const auto page = call<v1::ListEventsResponse>(daemon.socket(), "ListEvents", request);
    EXPECT_EQ(page.events_size(), 1000);
    request.set_page_token(page.next_page_token());
  }

  EXPECT_TRUE(!kMemoryIsMeasurable ||
              eventually([&] { return memory_kib(daemon.pid(), "RssAnon") - before < 4096; }));
}

}  // namespace
}  // namespace evring::test
