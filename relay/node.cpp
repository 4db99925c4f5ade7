#include "relay/node.hpp"

#include "base/clock.hpp"
#include "base/nap_schedule.hpp"
#include "shm/handle.hpp"

namespace evring::relay {
namespace {

using namespace std::chrono_literals;
using detail::check;

constexpr auto kRoutinePeriod = 1s;

// An event that is being watched costs its recorder a system call for each record. So one that has
// just changed gets its next look after this.
constexpr base::Nanos kBatchingNap = 20us;

void fill_from_last_error(wire::Process& process, const std::string& own_host) {
  const evring_error& error = *evring_last_error();
  process.set_pid(error.culprit.pid);
  process.set_command(error.culprit.command);
  process.set_label(error.culprit.label);
  process.set_host(*error.culprit_host != '\0' ? error.culprit_host : own_host);
}

evring_culprit culprit_of(const wire::Process& process) noexcept {
  return {process.pid(), process.command().c_str(), process.label().c_str()};
}

}  // namespace

class Node::Watched final : public LocalEvent {
 public:
  Watched(Node& node, Event event) : node_(node), event_(std::move(event)) {
    node.events_[ring()] = this;
  }
  Watched(const Watched&) = delete;
  Watched& operator=(const Watched&) = delete;
  // A mirror whose relay stops has not been closed.
  ~Watched() override {
    node_.events_.erase(ring());
    if (evring_progress last{};
        evring_event_progress(native(), &last) == EVRING_OK && last.is_mirror) {
      const evring_error error{
          EVRING_PEER_LOST, "", 0, {0, "", ""}, "this host's relay has stopped", ""};
      evring_event_fail(native(), &error);
    }
  }

  [[nodiscard]] evring_event* native() const noexcept { return event_.native(); }
  [[nodiscard]] Ring ring() const noexcept {
    return reinterpret_cast<const evring_event_head*>(native())->ring;
  }

  evring_progress progress() override {
    evring_progress progress{};
    check(evring_event_progress(native(), &progress));
    is_on_gpu = progress.is_on_gpu;
    return progress;
  }

  wire::Description describe() override {
    const EventInfo info = event_.info();
    wire::Description description;
    description.set_name(info.name);
    description.set_group(info.group);
    description.set_label(info.label);
    description.set_is_producer(evring_event_find_producer(native()));
    fill_from_last_error(*description.mutable_recorder(), node_.host_);
    return description;
  }

  wire::Failure failure() override {
    evring_event_explain(native());
    wire::Failure failure;
    failure.set_cause(evring_last_error()->status);
    failure.set_reason(evring_last_error()->reason);
    fill_from_last_error(*failure.mutable_culprit(), node_.host_);
    return failure;
  }

  void fail(const wire::Failure& failure) override {
    const evring_error error{static_cast<evring_status>(failure.cause()),
                             "",
                             0,
                             culprit_of(failure.culprit()),
                             failure.reason().c_str(),
                             failure.culprit().host().c_str()};
    check(evring_event_fail(native(), &error));
  }

  [[nodiscard]] std::string handle() const override { return event_.ipc_handle().text(); }

  void advance(const evring_progress& progress) override {
    check(evring_mirror_advance(native(), &progress));
  }

  void set_origin(const wire::Description& description) override {
    const evring_culprit recorder = culprit_of(description.recorder());
    check(evring_mirror_set_origin(native(), &recorder, description.recorder().host().c_str(),
                                   description.is_producer()));
  }

  void set_name(const std::string& name) override {
    check(evring_mirror_set_name(native(), name.c_str()));
  }

  bool is_on_gpu = false;

 private:
  Node& node_;
  Event event_;
};

std::unique_ptr<LocalEvent> Node::open(const Handle& handle) try {
  if ((shm::decode(handle.bytes()).event_flags & shm::kTakesNoRecords) != 0) {
    return nullptr;
  }
  Event event = Event::from_ipc_handle(handle);
  return event.info().finished ? nullptr : add(std::move(event));
} catch (const Expired&) {
  return nullptr;
}

std::unique_ptr<LocalEvent> Node::create_mirror(const wire::Description& description) {
  evring_event* mirror = nullptr;
  check(evring_mirror_create(description.group().c_str(), description.label().c_str(), &mirror));
  return add(Event(mirror));
}

std::unique_ptr<LocalEvent> Node::add(Event event) {
  auto watched = std::make_unique<Watched>(*this, std::move(event));
  due_.insert(watched->ring());
  base::futex_ring(bell_);
  return watched;
}

void Node::watch(std::mutex& mutex, const std::stop_token& stop,
                 const std::function<void()>& after_news) {
  const std::unique_ptr<evring_news, detail::Deleter<evring_news_destroy>> news(
      evring_news_create());
  const std::stop_callback wake(stop, [this] { base::futex_ring(bell_); });
  const base::TimerSlack punctual;
  base::NapSchedule naps;
  bool awaits_gpu = false;
  std::vector<Ring> changed;
  bool is_known = true;
  base::Instant next_routine;
  base::Instant last_change;
  for (std::uint32_t rung = bell_.load(); !stop.stop_requested(); rung = bell_.load()) {
    std::unique_lock lock(mutex);
    const base::Instant now = base::Clock::now();
    const bool is_routine = now >= next_routine;
    next_routine = is_routine ? now + kRoutinePeriod : next_routine;
    due_.insert(changed.begin(), changed.end());
    changed.clear();
    for (auto each = events_.begin(); (is_routine || !is_known) && each != events_.end(); ++each) {
      due_.insert(due_.end(), each->first);
    }
    bool has_changed = false;
    for (const Ring ring : std::exchange(due_, {})) {
      has_changed |= look_at(ring, news.get(), is_routine);
    }
    after_news();
    if (has_changed && awaits_gpu) {
      naps.note_finished_wait(now - last_change);
    }
    last_change = has_changed ? now : last_change;
    awaits_gpu = std::ranges::any_of(due_, [this](Ring ring) {
      const auto found = events_.find(ring);
      return found != events_.end() && found->second->is_on_gpu;
    });
    const base::Nanos nap = has_changed ? kBatchingNap : naps.nap_after(now - last_change);
    const base::Nanos sleep = due_.empty() ? next_routine - now : nap;
    lock.unlock();
    is_known = evring_news_await(
        news.get(), reinterpret_cast<const std::uint32_t*>(&bell_), rung, sleep.count(),
        [](Ring ring, void* list) { static_cast<std::vector<Ring>*>(list)->push_back(ring); },
        &changed);
  }
}

// Returns whether it has changed.
bool Node::look_at(Ring ring, evring_news* news, bool is_routine) {
  // A look may end the event, which destroys it and its on_news.
  const auto look = [&] {
    const auto found = events_.find(ring);
    return found != events_.end() &&
           std::function(found->second->on_news)(std::exchange(is_routine, false));
  };
  bool has_changed = look();
  if (const auto found = events_.find(ring); !has_changed && found != events_.end()) {
    check(evring_news_watch(news, found->second->native()));
    has_changed = look();
  }
  if (const auto found = events_.find(ring);
      found != events_.end() && (has_changed || found->second->is_on_gpu)) {
    due_.insert(ring);
  }
  return has_changed;
}

}  // namespace evring::relay
