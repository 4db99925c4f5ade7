#include "cli/common/output.hpp"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "base/error.hpp"
#include "cli/common/table.hpp"
#include "cli/common/wording.hpp"

namespace evring::cli {
namespace {

using std::to_string;

std::string share(std::uint64_t used, std::uint64_t limit) {
  return to_string(used) + "/" + to_string(limit);
}

// A channel's records only wake its members.
std::uint64_t sequence_of(const v1::Event& event) {
  return event.has_channel() ? event.channel().sequence() : event.sequence();
}

}  // namespace

std::string to_text(const v1::Event& event) {
  Table table;
  const auto add = [&](const char* field, const std::string& value) {
    if (!value.empty()) {
      table.add({field, value});
    }
  };
  add("name", event.name());
  add("state", state_of(event));
  if (event.has_failure()) {
    add("cause", describe(event.failure()));
    add("culprit", describe(event.failure().culprit()));
  }
  add("memory", describe_memory(event));
  add("sequence", to_string(sequence_of(event)));
  add("pending", to_string(event.pending_records()));
  add("holders", to_string(event.holders()) + (event.kept() ? ", and the daemon" : ""));
  add("producers", to_string(event.producers()));
  add("group", event.group());
  add("label", event.label());
  add("host", event.host());
  add("device", event.device());
  add("creator", event.creator_pid() == 0 ? "" : "pid " + to_string(event.creator_pid()));
  add("domain", event.domain());
  add("handle", event.handle());
  return table.text();
}

std::string to_text(const v1::ListEventsResponse& list) {
  Table table;
  std::vector<std::string> titles{"NAME",    "STATE",  "SEQUENCE", "PENDING",
                                  "HOLDERS", "DOMAIN", "GROUP",    "LABEL"};
  const bool has_memory = std::ranges::any_of(
      list.events(), [](const v1::Event& event) { return event.memory_bytes() != 0; });
  if (has_memory) {
    titles.emplace_back("MEMORY");
  }
  table.add(std::move(titles));
  for (const v1::Event& event : list.events()) {
    std::vector row{event.name(),
                    state_of(event),
                    to_string(sequence_of(event)),
                    to_string(event.pending_records()),
                    to_string(event.holders()),
                    event.domain(),
                    event.group(),
                    event.label()};
    if (has_memory) {
      row.push_back(describe_memory(event));
    }
    table.add(std::move(row));
  }
  return table.text();
}

std::string to_text(const v1::ListClientsResponse& list) {
  Table table;
  table.add({"ID", "PID", "STATE", "AGE", "EVENTS", "OWES", "WAITS", "DOMAIN", "COMMAND", "LABEL"});
  for (const v1::Client& client : list.clients()) {
    const v1::Client::Activity& activity = client.activity();
    table.add({client.id(), to_string(client.process().pid()), state_of(client),
               describe(client.age()), to_string(activity.held_events()),
               to_string(activity.owed_events()), to_string(activity.waits()), client.domain(),
               client.process().command(), client.process().label()});
  }
  return table.text();
}

std::string to_text(const v1::AbortClientsResponse& response) {
  if (response.events().empty() && response.incomplete().empty()) {
    return "nothing to break: no event is awaited, produced or owed\n";
  }
  std::string text;
  for (const v1::Event& event : response.events()) {
    text += "broke " + printable(title_of(event)) + "\n";
  }
  if (response.other_events() != 0) {
    text += "and " + count_of(response.other_events(), "other event") + "\n";
  }
  for (const v1::Client& client : response.incomplete()) {
    text += "incomplete: " + printable(describe_unshown_waits(client)) +
            "; run `evring why` to see what is left\n";
  }
  return text;
}

std::string to_text(const v1::DeleteEventResponse&) { return ""; }

std::string to_text(const v1::Record& record) {
  return to_string(record.sequence()) + " " + lower(v1::Record::State_Name(record.state())) + "\n";
}

std::string to_text(const v1::EventChange& change) {
  const v1::Event& event = change.event();
  std::string line = lower(v1::EventChange::Kind_Name(change.kind()));
  line.resize(sizeof "progressed" + 1, ' ');
  line += event.name().empty() ? "-" : event.name();
  line += "  sequence " + to_string(event.sequence()) + ", " + state_of(event);
  if (event.has_failure()) {
    line += " by " + describe(event.failure().culprit()) + ": " + describe(event.failure());
  }
  return printable(line) + "\n";
}

std::string to_text(const v1::Status& status) {
  Table daemon;
  daemon.add({"version", status.version()});
  daemon.add({"pid", to_string(status.pid())});
  daemon.add({"uptime", describe(status.uptime())});
  daemon.add({"embedded", status.embedded() ? "yes" : "no"});

  Table domains;
  domains.add({"DOMAIN", "CLIENTS", "EVENTS", "NAMES", "CALLS", "ARENAS", "LEASED", "RETIRED",
               "RECORDERS", "WAIT-ENTRIES", "BUFFERS", "MEMORY"});
  for (const v1::DomainStatus& domain : status.domains()) {
    domains.add({domain.name(), share(domain.clients(), domain.max_clients()),
                 share(domain.events(), domain.max_events()), to_string(domain.names()),
                 share(domain.waits(), domain.max_waits()), to_string(domain.arenas()),
                 to_string(domain.leased_rings()), to_string(domain.retired_rings()),
                 share(domain.recorders(), domain.max_recorders()),
                 share(domain.wait_entries(), domain.max_wait_entries()),
                 share(domain.buffers(), domain.max_buffers()), mebibytes(domain.memory_bytes())});
  }
  return daemon.text() + "\n" + domains.text();
}

std::string to_json(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
#if GOOGLE_PROTOBUF_VERSION < 5026000
  options.always_print_primitive_fields = true;
#else
  options.always_print_fields_with_no_presence = true;
#endif
  std::string json;
  if (const auto status = MessageToJsonString(message, &json, options); !status.ok()) {
    base::fail(base::Code::kUnsupported, "cannot write the reply as JSON: ", status.ToString());
  }
  return json + "\n";
}

void write_out(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    base::fail_system(errno, "cannot write the output");
  }
}

}  // namespace evring::cli
