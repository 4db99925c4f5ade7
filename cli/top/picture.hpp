// Lays out what `evring top` shows, as lines of text.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "cli/top/terminal.hpp"
#include "evring/v1/reports.pb.h"

namespace evring::cli {

// The daemon's answers at about one moment, and what follows from those before them.
struct Sample {
  base::Instant taken;
  v1::Status status;
  v1::ListWaitsResponse waits;
  v1::ListClientsResponse clients;
  v1::ListEventsResponse events;
  std::vector<v1::Explanation::Cycle> cycles;
  std::map<std::string, double> records_per_second;  // By handle, if the last sample had it.
};

// A summary, and then waits, clients and events, which share the rows that are left.
std::vector<Line> picture_of(const Sample& sample, std::size_t rows);

}  // namespace evring::cli
