#include "tests/system/chaos/chain/stage.hpp"

#include <csignal>
#include <ctime>
#include <deque>
#include <exception>
#include <optional>
#include <thread>
#include <vector>

#include "base/clock.hpp"
#include "tests/support/child.hpp"
#include "tests/support/cuda_context.hpp"
#include "tests/support/cuda_driver.hpp"

namespace evring::chaos::chain {
namespace {

using namespace std::chrono_literals;

// How many steps further a restless stage waits ahead.
constexpr Step kRestlessLead = 8;

// It is the supervisor that decides when this has taken too long.
void sleep_until(const auto& condition) {
  while (!test::eventually(condition)) {
  }
}

// A timer hits microseconds into a call, which another process could not aim for.
void kill_self_after(base::Nanos fuse) {
  sigevent signal{};
  signal.sigev_notify = SIGEV_SIGNAL;
  signal.sigev_signo = SIGKILL;
  timer_t timer{};
  test::checked(timer_create(CLOCK_MONOTONIC, &signal, &timer), "timer_create");
  const itimerspec when{{}, base::to_timespec(fuse)};
  test::checked(timer_settime(timer, 0, &when, nullptr), "timer_settime");
}

// Sets a flag for a scope.
class Raised {
 public:
  explicit Raised(std::atomic<bool>& flag) : flag_(flag) { flag_ = true; }
  Raised(const Raised&) = delete;
  Raised& operator=(const Raised&) = delete;
  ~Raised() { flag_ = false; }

 private:
  std::atomic<bool>& flag_;
};

class Stage {
 public:
  Stage(const Plan& plan, const test::Shared<History>& history, std::size_t index)
      : plan_(plan), history_(*history), index_(index) {
    void* alias = history.map_again();
    EVRING_CUDA_CALL(cuMemHostRegister, alias, sizeof(History), CU_MEMHOSTREGISTER_DEVICEMAP);
    EVRING_CUDA_CALL(cuMemHostGetDevicePointer, &device_history_, alias, 0);
    create_lanes();
    open_inputs();
  }

  void run() {
    conduct_.is_ready = true;
    sleep_until([&] { return history_.has_started.load(); });
    std::exception_ptr surprise;
    try {
      make_steps();
    } catch (const Broken& broken) {
      conduct_.told = Blame::of(broken);
    } catch (const std::exception&) {
      surprise = std::current_exception();
    }
    leave();
    try {
      synchronize_streams();
      use_side_stream().synchronize();
    } catch (const std::exception&) {
      if (EVRING_CUDA_FUNCTION(cuCtxSynchronize)() == CUDA_SUCCESS) {
        throw;
      }
      conduct_.has_failed_stream = true;
    }
    if (surprise && !conduct_.has_failed_stream) {
      std::rethrow_exception(surprise);
    }
    conduct_.is_settled = true;
  }

 private:
  struct Lane {
    CUstream stream = nullptr;
    Link* from = nullptr;
    Link* to = nullptr;
    std::optional<Event> input;
    // The first is the link's event. A stage that batches records a second along with it.
    std::vector<Event> outputs;
  };

  void create_lanes() {
    for (std::size_t i = 0; i < plan_.lanes; ++i) {
      Lane& lane = lanes_.emplace_back();
      lane.stream = test::cuda::Stream(context_).native();
      if (index_ != kSource) {
        lane.from = &history_.links.at(index_ - 1).at(i);
      }
      if (index_ != kSink) {
        lane.to = &history_.links.at(index_).at(i);
        lane.to->event = lane.outputs.emplace_back(EventOptions{.producer = true}).ipc_handle();
        if (habits_.batches) {
          lane.outputs.emplace_back();
        }
      }
    }
    conduct_.has_exported = true;
  }

  void open_inputs() {
    sleep_until([&] { return history_.is_witness_ready.load(); });
    bystander_ = Event::from_ipc_handle(history_.bystander);
    for (Lane& lane : lanes_) {
      if (lane.from != nullptr) {
        lane.input = Event::from_ipc_handle(lane.from->event);
      }
    }
  }

  void make_steps() {
    const Step last = index_ <= plan_.victim ? plan_.last_step : kMaxSteps;
    for (Step step = 1; step <= last; ++step) {
      await_turn(step);
      if (index_ == plan_.victim && step == plan_.fatal_step) {
        light_fuse();
      }
      use_side_stream();
      for (Lane& lane : lanes_) {
        enqueue(lane, step);
      }
      conduct_.enqueued = step;
      if (index_ == kSource) {
        history_.valve = step - std::min(step, plan_.lag);
      } else if (habits_.synchronize != Synchronize::kOnlyWhenStarved) {
        take_results(step);
      }
    }
    if (index_ == plan_.victim) {
      test::sleep_until_killed();
    }
    if (index_ == kSource) {
      history_.valve = kMaxSteps;
    }
  }

  void await_turn(Step step) {
    if (index_ == kSource) {
      sleep_until([&] {
        return history_.stages.at(plan_.victim).has_left ||
               std::ranges::all_of(history_.stages, [&](const Conduct& stage) {
                 return stage.enqueued + kWindow >= step;
               });
      });
      return;
    }
    if (habits_.wait == WaitStyle::kBlocking) {
      return;
    }
    const Conduct& sender = history_.stages.at(index_ - 1);
    const auto is_racing = [&] { return habits_.is_restless && history_.is_fuse_lit; };
    const auto has_message = [&] {
      return sender.enqueued + habits_.lead + (is_racing() ? kRestlessLead : 0) >= step;
    };
    sleep_until([&] { return has_message() || sender.has_left; });
    if (!has_message()) {
      // Starved. What is in the streams must end without a call to evring that could tell of the
      // failure. Only then does the stage go on, to be told by its next wait.
      take_results(step - 1);
    } else if (is_racing()) {
      std::this_thread::sleep_for(100us);
    }
  }

  void light_fuse() {
    history_.is_victim_due = true;
    sleep_until([&] { return history_.may_victim_go_on.load(); });
    history_.is_fuse_lit = true;
    kill_self_after(plan_.fuse);
  }

  void enqueue(Lane& lane, Step step) {
    if (lane.input) {
      lane.from->awaited.at(step) = call([&] { return wait(*lane.input, lane.stream, step); });
      launch(context_.kernels().check, lane.stream, lane.from->payloads.at(step), step);
      EVRING_CUDA_CALL(cuStreamWriteValue64, lane.stream, address_of(lane.from->checked), step, 0);
    } else {
      EVRING_CUDA_CALL(cuStreamWaitValue64, lane.stream, address_of(history_.valve), step,
                       CU_STREAM_WAIT_VALUE_GEQ);
    }
    if (lane.to != nullptr) {
      launch(context_.kernels().fill, lane.stream, lane.to->payloads.at(step), step);
      if (habits_.batches) {
        call([&] { record_all(lane.outputs, lane.stream); });
      } else {
        call([&] { lane.outputs.front().record(lane.stream); });
      }
      lane.to->recorded = step;
    }
  }

  // Returns the record that it has waited for.
  Step wait(const Event& input, CUstream stream, Step step) {
    const WaitOptions options{.ahead = habits_.wait == WaitStyle::kAhead,
                              .checked = habits_.care == Care::kSaysChecked};
    const bool takes_latest =
        habits_.wait == WaitStyle::kLatest && history_.stages.at(index_ - 1).enqueued >= step;
    std::vector<Fence> fences;
    if (habits_.batches) {
      fences.push_back(bystander_->fence());
      fences.push_back(input.fence(std::max<Step>(step - 1, 1)));
      fences.push_back(takes_latest ? input.fence() : input.fence(step));
      wait_all(fences, stream, options);
    } else if (takes_latest && habits_.care != Care::kSaysChecked) {
      fences.push_back(input.wait(stream));
    } else {
      fences.emplace_back(takes_latest ? input.fence() : input.fence(step)).wait(stream, options);
    }
    const Step awaited = fences.back().sequence();
    if (habits_.care == Care::kHoldsFences) {
      held_.push_back(std::move(fences));
    } else if (habits_.lingers && history_.is_fuse_lit) {
      std::this_thread::sleep_for(5ms);
    }
    return awaited;
  }

  // Work that has nothing to do with the chain: an unchecked wait for the bystander's next record,
  // and a record behind it.
  Fence use_side_stream() {
    return call([&] {
      bystander_->fence(bystander_->fence().sequence() + 1).wait(side_stream_, {.ahead = true});
      return side_event_.record(side_stream_);
    });
  }

  // The sink's final check is that its streams have finished without an error and, if it is the
  // careful kind, that the fences say "completed".
  void take_results(Step last) {
    synchronize_streams();
    if (index_ != kSink) {
      return;
    }
    for (Lane& lane : lanes_) {
      for (Step step = lane.from->accepted + 1; step <= last; ++step) {
        if (habits_.care != Care::kDropsFences &&
            !call([&] { return lane.input->fence(lane.from->awaited.at(step)).query(); })) {
          throw std::runtime_error("a stream has passed its wait for a pending record");
        }
        lane.from->accepted = step;
      }
    }
  }

  void synchronize_streams() {
    const Raised synchronizing(conduct_.is_synchronizing);
    if (habits_.synchronize == Synchronize::kContextEachStep) {
      test::cuda::check(EVRING_CUDA_FUNCTION(cuCtxSynchronize)(), "cuCtxSynchronize");
      return;
    }
    for (const Lane& lane : lanes_) {
      EVRING_CUDA_CALL(cuStreamSynchronize, lane.stream);
    }
  }

  // A stage that has met a failure gives up its events, as an exception would make it.
  void leave() {
    if (index_ > plan_.victim) {
      for (Lane& lane : lanes_) {
        std::ranges::for_each(lane.outputs, &Event::abandon);
      }
    }
    conduct_.has_left = true;
  }

  // Any call to evring may be the one that tells of a failure, so note first what has run untold.
  template <class Call>
  std::invoke_result_t<Call> call(const Call& body) {
    for (const Lane& lane : lanes_) {
      if (lane.from != nullptr && !conduct_.told) {
        lane.from->checked_untold = lane.from->checked;
      }
    }
    const Raised in_call(conduct_.is_in_call);
    return body();
  }

  void launch(CUfunction kernel, CUstream stream, const test::Payload& payload, Step value) const {
    CUdeviceptr address = address_of(payload);
    std::array<void*, 2> arguments{&address, &value};
    EVRING_CUDA_CALL(cuLaunchKernel, kernel, 1, 1, 1, test::Payload::kWords, 1, 1, 0, stream,
                     arguments.data(), nullptr);
  }

  [[nodiscard]] CUdeviceptr address_of(const auto& part) const {
    return device_history_ +
           (reinterpret_cast<std::uintptr_t>(&part) - reinterpret_cast<std::uintptr_t>(&history_));
  }

  const Plan& plan_;
  History& history_;
  std::size_t index_;
  const Habits& habits_ = plan_.stages.at(index_);
  Conduct& conduct_ = history_.stages.at(index_);

  test::Shared<test::Board> board_;
  test::cuda::Context context_{board_};
  CUdeviceptr device_history_ = 0;
  std::vector<Lane> lanes_;
  std::deque<std::vector<Fence>> held_;

  std::optional<Event> bystander_;
  CUstream side_stream_ = test::cuda::Stream(context_).native();
  Event side_event_;
};

}  // namespace

void run_stage(const Plan& plan, const test::Shared<History>& history, std::size_t index) {
  Stage stage(plan, history, index);
  stage.run();
  test::sleep_until_killed();
}

}  // namespace evring::chaos::chain
