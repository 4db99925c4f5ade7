// The results, as a table and as JSON.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bench/harness/machine.hpp"
#include "bench/harness/row.hpp"

namespace evring::bench {

enum class Outcome : std::uint8_t { kMeasured, kSkipped, kFailed };

struct Result {
  const Row& row;
  Outcome outcome;
  std::string reason{};              // Unless measured.
  std::vector<Summary> summaries{};  // evring's comes first.
};

void print_heading(const Machine& machine, bool quick);
void print_result(const Result& result);
void print_totals(const std::vector<Result>& results);

std::string to_json(const Machine& machine, bool quick, const std::vector<Result>& results);

}  // namespace evring::bench
