// Runs `evring trace`, and reads its file by the rules of Perfetto's importer.
#pragma once

#include <evring/internal/v1/trace_file.pb.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <set>
#include <vector>

#include "tests/integration/cli/fixture.hpp"
#include "tests/support/files.hpp"

namespace evring::test {

struct Slice {
  std::string process;  // The name of its track's parent.
  std::string track;
  std::string name;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::map<std::string, std::string> arguments{};
  std::vector<std::size_t> arrows_to{};  // The outermost slices that hold their heads.
};

class TraceFile {
 public:
  explicit TraceFile(const std::string& path) {
    Perfetto file;
    EXPECT_TRUE(file.ParseFromString(read_file(path)));
    std::vector<const Perfetto::Packet*> events;
    std::set<std::int32_t> pids;
    for (const Perfetto::Packet& packet : file.packet()) {
      if (packet.has_track_descriptor()) {
        const Perfetto::Track& track = packet.track_descriptor();
        tracks_.emplace(track.uuid(), track);
        EXPECT_TRUE(!track.has_process() || pids.insert(track.process().pid()).second)
            << "Perfetto would merge the processes with pid " << track.process().pid();
      } else {
        events.push_back(&packet);
      }
    }
    std::ranges::stable_sort(events, {}, &Perfetto::Packet::timestamp);
    for (const Perfetto::Packet* packet : events) {
      take(packet->timestamp(), packet->track_event());
    }
    EXPECT_TRUE(open_.empty());
    EXPECT_TRUE(flying_.empty());
  }

  // Throws unless there is exactly one.
  [[nodiscard]] const Slice& only(const std::string& process, const std::string& name,
                                  std::uint64_t sequence) const {
    const auto matches = [&](const Slice& slice) {
      return slice.process.starts_with(process) && slice.name == name &&
             slice.arguments.at("sequence") == std::to_string(sequence);
    };
    if (std::ranges::count_if(slices, matches) != 1) {
      throw std::runtime_error("not one \"" + name + "\" " + std::to_string(sequence) + " in " +
                               process);
    }
    return *std::ranges::find_if(slices, matches);
  }

  [[nodiscard]] std::set<const Slice*> waiters_of(const Slice& record) const {
    std::set<const Slice*> waiters;
    for (const std::size_t index : record.arrows_to) {
      waiters.insert(&slices.at(index));
    }
    return waiters;
  }

  // What the file says about itself.
  [[nodiscard]] std::string statement() const {
    const auto found = std::ranges::find(slices, "", &Slice::process);
    return found == slices.end() ? "" : found->track + ": " + found->name;
  }

  std::vector<Slice> slices;

 private:
  using Perfetto = internal::v1::Perfetto;

  [[nodiscard]] std::string name_of(std::uint64_t uuid) const {
    if (uuid == 0) {
      return "";
    }
    const Perfetto::Track& track = tracks_.at(uuid);
    return track.has_process() ? track.process().process_name() : track.name();
  }

  void take(std::uint64_t time, const Perfetto::Event& event) {
    const std::uint64_t track = event.track_uuid();
    if (event.type() == Perfetto::Event::SLICE_END) {
      slices.at(open_.at(track)).end = time;
      open_.erase(track);
      return;
    }
    const std::size_t index = slices.size();
    slices.push_back(
        {name_of(tracks_.at(track).parent_uuid()), name_of(track), event.name(), time, time});
    for (const Perfetto::Annotation& each : event.debug_annotations()) {
      slices.back().arguments[each.name()] =
          each.has_uint_value() ? std::to_string(each.uint_value()) : each.string_value();
    }
    if (event.type() == Perfetto::Event::SLICE_BEGIN) {
      EXPECT_TRUE(open_.emplace(track, index).second) << "slices overlap on " << name_of(track);
    }
    for (const std::uint64_t arrow : event.flow_ids()) {
      flying_.emplace(arrow, index);
    }
    for (const std::uint64_t arrow : event.terminating_flow_ids()) {
      slices.at(flying_.at(arrow))
          .arrows_to.push_back(open_.contains(track) ? open_[track] : index);
      flying_.erase(arrow);
    }
  }

  std::map<std::uint64_t, Perfetto::Track> tracks_;
  std::map<std::uint64_t, std::size_t> open_;
  std::map<std::uint64_t, std::size_t> flying_;
};

// Tracing is on once it is constructed.
class Tracer {
 public:
  explicit Tracer(const Words& arguments = {})
      : command_(cli_words(Words{"trace", "--json", "--output", path()} + arguments)) {
    EXPECT_TRUE(eventually([this] { return !command_.err().empty(); }));
    EXPECT_TRUE(has(command_.err(), "Tracing"));
  }

  [[nodiscard]] std::string path() const { return dir_ / "trace"; }
  [[nodiscard]] Process& process() { return command_.process(); }
  CommandResult finish() { return command_.finish(); }

  // Ctrl-C. Returns the summary.
  std::string interrupt() {
    process().send_signal(SIGINT);
    return output_of(finish());
  }

 private:
  TempDir dir_;
  Command command_;
};

}  // namespace evring::test
