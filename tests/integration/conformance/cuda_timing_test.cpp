// Elapsed time beside that of CUDA's own timing events.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <iostream>
#include <limits>
#include <thread>
#include <vector>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/steps.hpp"
#include "tests/support/cuda_context.hpp"
#include "tests/support/cuda_driver.hpp"

namespace evring::test {
namespace {

using Micros = std::chrono::duration<double, std::micro>;

constexpr int kRepeats = 11;
constexpr std::array kKernelCounts{1, 30, 500};

double tolerance_us(double elapsed_us) { return 10 + elapsed_us / 1000; }
double host_us() { return Micros(std::chrono::steady_clock::now().time_since_epoch()).count(); }

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

class TimingEvent {
 public:
  TimingEvent() { EVRING_CUDA_CALL(cuEventCreate, &event_, CU_EVENT_DEFAULT); }
  TimingEvent(const TimingEvent&) = delete;
  TimingEvent& operator=(const TimingEvent&) = delete;
  ~TimingEvent() { EVRING_CUDA_FUNCTION(cuEventDestroy)(event_); }

  void record(const cuda::Stream& stream) {
    EVRING_CUDA_CALL(cuEventRecord, event_, stream.native());
  }

  void spin() const {
    while (EVRING_CUDA_FUNCTION(cuEventQuery)(event_) == CUDA_ERROR_NOT_READY) {
      std::this_thread::yield();
    }
  }

  [[nodiscard]] double us_until(const TimingEvent& end) const {
    float milliseconds = 0;
    EVRING_CUDA_CALL(cuEventElapsedTime, &milliseconds, event_, end.event_);
    return milliseconds * 1000.0;
  }

 private:
  CUevent event_ = nullptr;
};

// A record of evring's between two of CUDA's.
struct Mark {
  Event event{{.timed = true}};
  TimingEvent before{};
  TimingEvent after{};

  // The kernel pays for any switch from another process, so that none falls between the records.
  void record(cuda::Stream& stream) {
    stream.fill(0);
    before.record(stream);
    stream.record(event);
    after.record(stream);
  }
};

// A Mark on the host's clock, by CUDA's events alone.
struct Placed {
  double before_us;
  double after_us;
  double error_us;
};

// CUDA compares no events of two processes, but each process can tie its own to the host's clock:
// an event is recorded between two readings of it. The narrowest of several tries counts.
Placed place(const Mark& mark, const cuda::Stream& stream) {
  TimingEvent reference;
  Placed best{0, 0, std::numeric_limits<double>::infinity()};
  for (int attempt = 0; attempt < 20; ++attempt) {
    const double start = host_us();
    reference.record(stream);
    reference.spin();
    if (const double error = (host_us() - start) / 2; error < best.error_us) {
      best = {start + error - mark.before.us_until(reference),
              start + error - mark.after.us_until(reference), error};
    }
  }
  return best;
}

void work(cuda::Stream& stream, int kernels) {
  for (int i = 0; i < kernels; ++i) {
    stream.fill(1);
  }
}

class CudaTiming : public Conformance {
 protected:
  // Behind a gate, so that the GPU runs it all at its own pace and not at that of the calls.
  void run_at_once(cuda::Stream& stream, const auto& enqueue) {
    board_->gate.close();
    stream.hold(board_->gate);
    enqueue();
    board_->gate.open();
    stream.synchronize();
  }

  struct Sample {
    double ours_us;
    double cudas_us;
    // What CUDA's events prove, however slow the machine.
    double least_us;
    double most_us;
  };

  // Medians, since the GPU can turn to another process at any moment.
  static void compare(const auto& measure) {
    for (const int kernels : kKernelCounts) {
      std::vector<double> times;
      std::vector<double> differences;
      for (int repeat = 0; repeat < kRepeats; ++repeat) {
        const Sample sample = measure(kernels);
        EXPECT_GE(sample.ours_us, sample.least_us - tolerance_us(sample.cudas_us));
        EXPECT_LE(sample.ours_us, sample.most_us + tolerance_us(sample.cudas_us));
        times.push_back(sample.cudas_us);
        differences.push_back(std::abs(sample.ours_us - sample.cudas_us));
      }
      std::cout << kernels << " kernels: CUDA's events say " << median(times)
                << " us; evring differs by " << median(differences) << " us (median), "
                << std::ranges::max(differences) << " us (worst)" << std::endl;
      if (on_real_gpu()) {
        EXPECT_LE(median(differences), tolerance_us(median(times)));
      }
    }
  }
};

TEST_P(CudaTiming, AnotherProcessReadsWhatCudasEventsMeasureAroundTheSameWork) {
  const Child reader([](Channel& recorder) {
    const Event start = receive_event(recorder);
    const Event end = receive_event(recorder);
    while (true) {
      recorder.await();
      recorder.send(Micros(start.elapsed_time(end).time).count());
    }
  });
  in_child([&] {
    cuda::Stream stream(primary_context());
    prepare(stream.native());
    Mark start;
    Mark end;
    reader.send(start.event.ipc_handle());
    reader.send(end.event.ipc_handle());
    compare([&](int kernels) {
      run_at_once(stream, [&] {
        start.record(stream);
        work(stream, kernels);
        end.record(stream);
      });
      reader.notify();
      return Sample{reader.receive<double>(), start.before.us_until(end.before),
                    start.after.us_until(end.before), start.before.us_until(end.after)};
    });
  });
}

// The processes take turns, so that each has the GPU to itself while it reads the clocks.
TEST_P(CudaTiming, RecordsOfTwoProcessesAreAsFarApartAsCudasEventsBesideThem) {
  const Child starter([&](Channel& finisher) {
    cuda::Stream stream(primary_context());
    prepare(stream.native());
    Mark start;
    finisher.send(start.event.ipc_handle());
    while (true) {
      finisher.await();
      run_at_once(stream, [&] { start.record(stream); });
      finisher.send(place(start, stream));
    }
  });
  in_child([&] {
    cuda::Stream stream(primary_context());
    prepare(stream.native());
    const Event start = receive_event(starter);
    Mark end;
    compare([&](int kernels) {
      starter.notify();
      const auto from = starter.receive<Placed>();
      run_at_once(stream, [&] {
        work(stream, kernels);
        end.record(stream);
      });
      const Placed to = place(end, stream);
      const double error_us = from.error_us + to.error_us;
      return Sample{Micros(start.elapsed_time(end.event).time).count(),
                    to.before_us - from.before_us, to.before_us - from.after_us - error_us,
                    to.after_us - from.before_us + error_us};
    });
  });
}

EVRING_ON_CUDA_BACKENDS(CudaTiming);

}  // namespace
}  // namespace evring::test
