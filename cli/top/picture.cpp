#include "cli/top/picture.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <sstream>
#include <utility>

#include "base/error.hpp"
#include "cli/common/processes.hpp"
#include "cli/common/table.hpp"
#include "cli/common/waits.hpp"
#include "cli/common/wording.hpp"

namespace evring::cli {
namespace {

using base::concat;
using std::to_string;
using Row = std::vector<std::string>;

// One table of the picture. The most telling rows come first, and the columns that may be long come
// last.
struct Section {
  Row heading;
  std::vector<Row> rows{};
  std::size_t shown = 0;
};

// Names repeat from one domain to the next, so with several each row says which.
Row row_of(const Sample& sample, Row cells, const std::string& domain) {
  if (sample.status.domains_size() > 1) {
    cells.insert(cells.end() - 1, domain);
  }
  return cells;
}

// For the heading of a list that goes on beyond what was read.
std::string extent_of(const auto& list, int count) {
  return list.next_page_token().empty() ? "" : concat(" (of the first ", count, ")");
}

std::string summary_of(const v1::Status& status) {
  std::uint64_t clients = 0;
  std::uint64_t events = 0;
  std::uint64_t pending = 0;
  std::uint64_t memory = 0;
  for (const v1::DomainStatus& domain : status.domains()) {
    clients += domain.clients();
    events += domain.events();
    pending += domain.pending_records();
    memory += domain.memory_bytes();
  }
  return concat(status.domains_size() == 1 ? status.domains(0).name()
                                           : count_of(status.domains_size(), "domain"),
                ": ", count_of(clients, "client"), ", ", count_of(events, "event"), ", ",
                count_of(pending, "pending record"), ", ", mebibytes(memory));
}

std::string pid_of(const v1::Client& client) {
  return client.process().pid() != 0 ? to_string(client.process().pid()) : "";
}

// "102", "102? +3", "102 stopped"
std::string debtors_of(const v1::Wait& wait) {
  if (wait.owed_by().empty()) {
    return "";
  }
  const v1::Client& first = wait.owed_by(0);
  const std::size_t others = wait.owed_by_size() - 1 + wait.owed_by_others();
  return concat(pid_of(first), wait.role() == v1::Wait::HOLDER ? "?" : "",
                is_halted(first) ? " " + state_of(first) : "",
                others != 0 ? concat(" +", others) : "");
}

Section waits_of(const Sample& sample) {
  Section section{
      row_of(sample, {"WAITED", "PID", "ON", "RECORD", "LATEST", "OWED BY", "EVENT"}, "DOMAIN")};
  section.heading.back() += extent_of(sample.waits, sample.waits.waits_size());
  for (const auto& [wait, others] : merge_similar(sample.waits.waits())) {
    const bool has_record = wait->kind() != v1::Wait::NAME;
    section.rows.push_back(row_of(
        sample,
        {describe(wait->waited()), pid_of(wait->waiter()), lower(v1::Wait::Kind_Name(wait->kind())),
         has_record ? concat(wait->sequence(), others != 0 ? concat(" +", others) : "") : "",
         has_record ? to_string(wait->event().sequence()) : "", debtors_of(*wait),
         title_of(wait->event())},
        wait->event().domain()));
  }
  return section;
}

Section clients_of(const Sample& sample) {
  std::vector clients(sample.clients.clients().pointer_begin(),
                      sample.clients.clients().pointer_end());
  std::ranges::stable_sort(clients, std::greater(), [](const v1::Client* client) {
    return std::pair(is_halted(*client), client->activity().waits() != 0);
  });
  Section section{
      row_of(sample, {"PID", "STATE", "EVENTS", "OWES", "WAITS", "COMMAND", "LABEL"}, "DOMAIN")};
  for (const v1::Client* client : clients) {
    const v1::Client::Activity& activity = client->activity();
    section.rows.push_back(
        row_of(sample,
               {pid_of(*client), state_of(*client), to_string(activity.held_events()),
                to_string(activity.owed_events()), to_string(activity.waits()),
                clip(client->process().command(), 16), client->process().label()},
               client->domain()));
  }
  return section;
}

Section events_of(const Sample& sample) {
  std::vector<std::pair<double, const v1::Event*>> events;
  for (const v1::Event& event : sample.events.events()) {
    const auto rate = sample.records_per_second.find(event.handle());
    events.emplace_back(rate != sample.records_per_second.end() ? rate->second : -1, &event);
  }
  std::ranges::stable_sort(events, std::greater(), [](const auto& entry) {
    return std::tuple(entry.first, entry.second->pending_records(), !entry.second->name().empty());
  });
  Section section{
      row_of(sample, {"RECORDS/S", "LATEST", "PENDING", "STATE", "HOLDERS", "EVENT"}, "DOMAIN")};
  section.heading.back() += extent_of(sample.events, sample.events.events_size());
  for (const auto& [rate, event] : events) {
    section.rows.push_back(
        row_of(sample,
               {rate < 0 ? "" : to_string(std::llround(rate)), to_string(event->sequence()),
                to_string(event->pending_records()), state_of(*event), to_string(event->holders()),
                title_of(*event)},
               event->domain()));
  }
  return section;
}

// Deals the screen's rows to the sections one at a time, so that a short section leaves its share
// to the others.
void share_rows(std::span<Section> sections, std::size_t rows) {
  for (std::size_t before = 0; before != rows;) {
    before = rows;
    for (Section& section : sections) {
      if (rows != 0 && section.shown < section.rows.size()) {
        ++section.shown;
        --rows;
      }
    }
  }
}

void append_section(std::vector<Line>& lines, const Section& section) {
  // The last row gives way to a count of what is left out.
  const bool is_cut = section.shown < section.rows.size() && section.shown > 1;
  const std::size_t listed = section.shown - (is_cut ? 1 : 0);
  Table table;
  table.add(section.heading);
  for (const Row& row : std::span(section.rows).first(listed)) {
    table.add(row);
  }
  lines.emplace_back();
  std::istringstream text(table.text());
  Line::Style style = Line::kHeading;
  for (std::string line; std::getline(text, line);) {
    lines.push_back({line, std::exchange(style, Line::kPlain)});
  }
  if (is_cut) {
    lines.push_back({concat("and ", section.rows.size() - listed, " more")});
  }
}

}  // namespace

std::vector<Line> picture_of(const Sample& sample, std::size_t rows) {
  std::vector<Line> lines = {
      {concat("evringd ", sample.status.version(), ", up ", describe(sample.status.uptime()))},
      {summary_of(sample.status)}};
  if (!sample.cycles.empty()) {
    lines.push_back({concat(sample.cycles.front().guess() ? "Likely cycle: " : "Cycle: ",
                            sample.cycles.front().clients_size(),
                            " processes seem to wait for each other. Run `evring why`."),
                     Line::kAlert});
  }
  // A section takes a blank line and its heading, and is no use without two rows more.
  std::array all = {waits_of(sample), clients_of(sample), events_of(sample)};
  rows -= std::min(rows, lines.size());
  const auto sections = std::span(all).first(std::clamp<std::size_t>(rows / 4, 1, all.size()));
  share_rows(sections, rows - std::min(rows, 2 * sections.size()));
  for (const Section& section : sections) {
    append_section(lines, section);
  }
  return lines;
}

}  // namespace evring::cli
