#include "cli/common/wording.hpp"

#include <algorithm>
#include <cctype>

#include "base/error.hpp"

namespace evring::cli {

using base::concat;

std::string lower(std::string word) {
  std::ranges::transform(word, word.begin(), [](unsigned char c) { return std::tolower(c); });
  return word;
}

std::string state_of(const v1::Event& event) {
  const bool is_open_memory = event.memory_bytes() != 0 && !event.has_failure();
  return is_open_memory ? "open" : lower(v1::Event::State_Name(event.state()));
}

std::string state_of(const v1::Client& client) {
  return lower(v1::Client::State_Name(client.state()));
}

std::string describe(const v1::Process& process) {
  const char* separator = process.command().empty() || process.label().empty() ? "" : ", ";
  const std::string who = process.command() + separator + process.label();
  if (process.pid() == 0 && !process.host().empty()) {
    return "host " + process.host();
  }
  return concat("pid ", process.pid(), who.empty() ? "" : " (" + who + ")",
                process.host().empty() ? "" : " on " + process.host());
}

std::string describe(const v1::Failure& failure) {
  return failure.cause() + (failure.reason().empty() ? "" : ": " + failure.reason());
}

std::string describe_unshown_waits(const v1::Client& client) {
  return concat(describe(client.process()), " has at least ",
                count_of(client.unshown_waits(), "wait"), " that it cannot show");
}

std::string describe(const google::protobuf::Duration& duration) {
  const std::int64_t seconds = duration.seconds();
  const int milliseconds = duration.nanos() / 1'000'000;
  if (seconds >= 86400) {
    return concat(seconds / 86400, "d ", seconds / 3600 % 24, "h");
  }
  if (seconds >= 3600) {
    return concat(seconds / 3600, "h ", seconds / 60 % 60, "m");
  }
  if (seconds >= 60) {
    return concat(seconds / 60, "m ", seconds % 60, "s");
  }
  return seconds > 0 ? concat(seconds, ".", milliseconds / 100, "s") : concat(milliseconds, "ms");
}

std::string title_of(const v1::Event& event) {
  if (!event.name().empty()) {
    return event.name();
  }
  // A handle ends in its checksum.
  const std::size_t tag = std::min<std::size_t>(event.handle().size(), 6);
  return event.label().empty() ? "..." + event.handle().substr(event.handle().size() - tag)
                               : "[" + event.label() + "]";
}

std::string describe_memory(const v1::Event& event) {
  const std::string size =
      mebibytes(event.memory_bytes()) + (event.device().empty() ? "" : " on a GPU");
  if (!event.has_channel()) {
    return event.memory_bytes() != 0 ? "buffer of " + size : "";
  }
  const v1::Channel& channel = event.channel();
  return concat(lower(v1::Channel::Mode_Name(channel.mode())), " channel of ", size, ": ",
                count_of(channel.messages(), "message"), " in ", count_of(channel.slots(), "slot"),
                ", ", count_of(channel.writers(), "writer"), ", ",
                count_of(channel.readers(), "reader"));
}

std::string count_of(std::uint64_t count, const std::string& noun) {
  return concat(count, " ", noun, count == 1 ? "" : "s");
}

std::string mebibytes(std::uint64_t bytes) {
  const std::uint64_t tenths = (bytes * 10 + (1 << 19)) >> 20;
  return concat(tenths / 10, ".", tenths % 10, " MiB");
}

}  // namespace evring::cli
