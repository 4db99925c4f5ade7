// The input is a series of steps, each a byte for its kind and then a peer's message as a text. The
// relay's logic gets them, and stand-ins check what it then does to this host's events.
#include "relay/exports.hpp"
#include "relay/messages.hpp"
#include "relay/mirrors.hpp"
#include "shm/mirror.hpp"
#include "tests/unit/fuzz/fuzzer.hpp"

namespace evring::fuzz {
namespace {

namespace wire = relay::wire;

enum Step : std::uint8_t { kBatch, kRequest, kHello, kReconnect, kLoss, kSteps };

constexpr relay::EventId kShared = 7;

void require_plain_process(const wire::Process& process) {
  require_plain(process.command() + process.label() + process.host());
}

class CheckedEvent final : public relay::LocalEvent {
 public:
  explicit CheckedEvent(bool is_mirror) : is_mirror_(is_mirror) {}

  evring_progress progress() override { return progress_; }
  wire::Description describe() override { return {}; }
  wire::Failure failure() override { return failure_; }
  [[nodiscard]] std::string handle() const override { return ""; }

  void fail(const wire::Failure& failure) override {
    require(base::is_break(base::code_numbered(failure.cause())), "a break has a cause");
    require_plain(failure.reason());
    require_plain_process(failure.culprit());
    failure_ = failure;
    progress_.is_broken = true;
  }

  void advance(const evring_progress& progress) override {
    require(is_mirror_, "a peer never records on an event of this host");
    require(!progress_.is_broken, "a failure is final");
    require(progress.made <= shm::kMaxMirroredSequence && progress.completed <= progress.made &&
                std::ranges::max(progress.beyond) <= progress.made,
            "only records that were made complete");
    require(progress.refreshes == 0, "only what was asked is answered");
  }

  void set_origin(const wire::Description& description) override {
    require_plain_process(description.recorder());
  }

  void set_name(const std::string& name) override {
    require_plain(name);
    require(name.starts_with("job/"), "a peer takes only names that are shared");
  }

 private:
  bool is_mirror_;
  evring_progress progress_{};
  wire::Failure failure_;
};

template <class Message>
Message parsed(std::string_view bytes) {
  Message message;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    base::fail(base::Code::kInvalidArgument, "gRPC refuses this");
  }
  return message;
}

}  // namespace

bool run(Input input) {
  const google::protobuf::LogSilencer silence;
  const relay::Mirrors::Rules rules{
      [](const wire::Description&) { return std::make_unique<CheckedEvent>(true); },
      {"job/"},
      [](const std::string&) { return false; },
      [](const std::string&) {}};
  relay::Mirrors mirrors(rules);
  relay::Exports exports("here");
  relay::Exports::Outbox outbox;
  exports.add(kShared, std::make_unique<CheckedEvent>(false));
  exports.subscribe(outbox);

  bool has_accepted_all = true;
  while (!input.empty()) {
    const int step = input.take<std::uint8_t>() % kSteps;
    const std::string_view bytes = input.take_text();
    has_accepted_all &= accepts([&] {
      if (step == kBatch) {
        mirrors.apply(parsed<wire::Batch>(bytes));
      } else if (step == kRequest) {
        exports.apply(parsed<wire::Request>(bytes), outbox);
      } else if (step == kHello) {
        relay::validate(parsed<wire::Hello>(bytes));
      } else if (step == kReconnect) {
        mirrors.note_new_connection();
      } else {
        wire::Failure loss;
        loss.set_cause(EVRING_PEER_LOST);
        mirrors.fail_unconfirmed(loss);
      }
    });
    wire::Batch answer;
    exports.fill(answer, outbox);
    for (const wire::State& state : answer.states()) {
      require(state.id() == kShared, "a peer hears only of what is shared");
      require(accepts([&] { relay::validate(state); }), "a relay accepts what a relay sends");
    }
  }
  return has_accepted_all;
}

std::vector<std::string> seeds() {
  wire::Failure failure;
  failure.set_cause(EVRING_ABORTED);
  failure.set_reason("enough");
  failure.mutable_culprit()->set_host("there");
  wire::Batch batch;
  wire::State& state = *batch.add_states();
  state.set_id(1);
  state.set_made(5);
  state.set_completed(2);
  state.add_beyond(4);
  state.mutable_description()->set_name("job/a");
  const std::string progress = put(kBatch) + put_text(batch.SerializeAsString());
  *state.mutable_failure() = failure;
  wire::Request request;
  (*request.mutable_refreshes())[kShared] = 1;
  (*request.mutable_failures())[kShared] = failure;
  wire::Hello hello;
  hello.set_instance(1);
  hello.set_host("there");
  return {progress + put(kBatch) + put_text(batch.SerializeAsString()),
          progress + put(kReconnect) + put_text("") + put(kLoss) + put_text(""),
          put(kRequest) + put_text(request.SerializeAsString()),
          put(kHello) + put_text(hello.SerializeAsString())};
}

}  // namespace evring::fuzz
