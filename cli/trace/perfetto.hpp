// Turns a timeline into Perfetto's file format.
#pragma once

#include <ostream>

#include "cli/trace/timeline.hpp"

namespace evring::cli {

// Writes a file for Perfetto's viewer. The caller checks the stream's state.
void write_perfetto(const Capture& capture, const Timeline& timeline, std::ostream& out);

}  // namespace evring::cli
