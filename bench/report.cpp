#include "bench/report.hpp"

#include <evring/evring.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdio>
#include <iomanip>
#include <optional>
#include <sstream>
#include <string_view>
#include <utility>

namespace evring::bench {
namespace {

// A contestant's line, with the target that is judged on it: that against a peer on the peer's
// line, and an absolute one on evring's.
struct Line {
  Summary summary;
  std::optional<double> ratio;  // evring's p50 over this peer's.
  std::optional<Target> target;
  bool met = false;
};

std::vector<Line> lines_of(const Result& result) {
  std::vector<Line> lines;
  for (const Summary& summary : result.summaries) {
    const Summary& evring = result.summaries.front();
    Line& line = lines.emplace_back(Line{summary, std::nullopt, std::nullopt});
    if (summary.contestant != kEvring) {
      line.ratio = evring.p50_us / summary.p50_us;
    }
    for (const Target& target : result.row.targets) {
      if (target.contestant == summary.contestant) {
        line.target = target;
        line.met = line.ratio.value_or(evring.p99_us) <= target.limit;
      }
    }
  }
  return lines;
}

std::string three_digits(double value) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(value < 10 ? 2 : static_cast<int>(value < 100)) << value;
  return text.str();
}

std::string time_text(double us) {
  if (us < 1) {
    return three_digits(us * 1e3) + " ns";
  }
  return us < 1e3 ? three_digits(us) + " us" : three_digits(us / 1e3) + " ms";
}

std::string ratio_text(double ratio) {
  return ratio < 1 ? three_digits(1 / ratio) + "x faster" : three_digits(ratio) + "x slower";
}

std::string target_text(const Line& line) {
  if (!line.target) {
    return "";
  }
  const double limit = line.target->limit;
  const std::string verdict = line.met ? "met: " : "MISSED: ";
  if (!line.ratio) {
    return verdict + "p99 within " + time_text(limit);
  }
  if (limit == 1) {
    return verdict + "no slower";
  }
  return verdict + (limit < 1 ? ratio_text(limit) : "within " + three_digits(limit) + "x");
}

void print_columns(const std::array<std::string, 6>& cells) {
  std::printf("  %-23s %9s %9s %7s %13s  %s\n", cells[0].c_str(), cells[1].c_str(),
              cells[2].c_str(), cells[3].c_str(), cells[4].c_str(), cells[5].c_str());
}

const char* name_of(Outcome outcome) {
  constexpr std::array kNames{"measured", "skipped", "failed"};
  return kNames.at(static_cast<std::size_t>(outcome));
}

std::string json_string(std::string_view text) {
  std::string plain(text);
  std::replace_if(
      plain.begin(), plain.end(), [](unsigned char c) { return c < ' '; }, ' ');
  std::ostringstream quoted;
  quoted << std::quoted(plain);
  return quoted.str();
}

void write_line(std::ostream& out, const Line& line) {
  out << R"({"name": )" << json_string(line.summary.contestant) << R"(, "p50_us": )"
      << line.summary.p50_us << R"(, "p99_us": )" << line.summary.p99_us << R"(, "samples": )"
      << line.summary.samples;
  if (line.ratio) {
    out << R"(, "evring_ratio": )" << *line.ratio;
  }
  if (line.target) {
    out << R"(, "target": {")" << (line.ratio ? "max_evring_ratio" : "max_p99_us") << R"(": )"
        << line.target->limit << R"(, "met": )" << line.met << '}';
  }
  out << '}';
}

void write_result(std::ostream& out, const Result& result) {
  out << R"({"name": )" << json_string(result.row.name) << R"(, "sample": )"
      << json_string(result.row.sample) << R"(, "outcome": )"
      << json_string(name_of(result.outcome));
  if (result.outcome != Outcome::kMeasured) {
    out << R"(, "reason": )" << json_string(result.reason);
  }
  out << R"(, "contestants": [)";
  const char* separator = "\n    ";
  for (const Line& line : lines_of(result)) {
    write_line(out << std::exchange(separator, ",\n    "), line);
  }
  out << "]}";
}

}  // namespace

void print_heading(const Machine& machine, bool quick) {
  std::printf("evring %s on %s; %s; %s\n", evring_version(), machine.cpu.c_str(),
              machine.kernel.c_str(), machine.gpu.c_str());
  if (quick) {
    std::puts("A quick run, on far less work than the rows say. Its figures mean nothing.");
  }
  std::puts("");
  print_columns({"", "p50", "p99", "samples", "evring is", "target"});
}

void print_result(const Result& result) {
  std::printf("\n%s: %s\n", std::string(result.row.name).c_str(),
              std::string(result.row.sample).c_str());
  if (result.outcome != Outcome::kMeasured) {
    std::printf("  %s: %s\n", name_of(result.outcome), result.reason.c_str());
  }
  for (const Line& line : lines_of(result)) {
    const Summary& summary = line.summary;
    print_columns({std::string(summary.contestant), time_text(summary.p50_us),
                   time_text(summary.p99_us), std::to_string(summary.samples),
                   line.ratio ? ratio_text(*line.ratio) : "", target_text(line)});
  }
  std::fflush(stdout);
}

void print_totals(const std::vector<Result>& results) {
  int skipped = 0;
  int failed = 0;
  int targets = 0;
  int met = 0;
  for (const Result& result : results) {
    skipped += static_cast<int>(result.outcome == Outcome::kSkipped);
    failed += static_cast<int>(result.outcome == Outcome::kFailed);
    for (const Line& line : lines_of(result)) {
      targets += static_cast<int>(line.target.has_value());
      met += static_cast<int>(line.met);
    }
  }
  std::printf("\nRows: %zu, of which %d skipped and %d failed. Targets met: %d of %d measured.\n",
              results.size(), skipped, failed, met, targets);
}

std::string to_json(const Machine& machine, bool quick, const std::vector<Result>& results) {
  std::ostringstream out;
  out << std::boolalpha << R"({"version": )" << json_string(evring_version()) << R"(, "quick": )"
      << quick << R"(, "cpu": )" << json_string(machine.cpu) << R"(, "kernel": )"
      << json_string(machine.kernel) << R"(, "gpu": )"
      << (machine.has_gpu ? json_string(machine.gpu) : "null") << R"(, "rows": [)";
  const char* separator = "\n  ";
  for (const Result& result : results) {
    write_result(out << std::exchange(separator, ",\n  "), result);
  }
  out << "\n]}\n";
  return out.str();
}

}  // namespace evring::bench
