#include "cli/why/explanation_text.hpp"

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "cli/common/processes.hpp"
#include "cli/common/table.hpp"
#include "cli/common/waits.hpp"
#include "cli/common/wording.hpp"

namespace evring::cli {
namespace {

using base::concat;

constexpr const char* kLazyLoadingAdvice =
    "Its own host may be blocked behind that wait: the first launch of a kernel\n"
    "(lazy loading) and cudaFree do not return while a stream waits. If the recorder\n"
    "waits for that host, by any means, neither goes on. An abort ends it. To avoid\n"
    "it, run each kernel once before the first wait or set CUDA_MODULE_LOADING=EAGER,\n"
    "and free no GPU memory meanwhile. With EVRING_NO_WAIT_AHEAD=1 the host waits in\n"
    "the stream's place, where `evring why` sees it.\n";

// Builds the text, a paragraph at a time.
class ExplanationWriter {
 public:
  ExplanationWriter(const WaitList& waits, bool shows_domains) : shows_domains_(shows_domains) {
    for (const v1::Wait& wait : waits) {
      note(wait.waiter());
      for (const v1::Client& debtor : wait.owed_by()) {
        note(debtor);
      }
    }
  }

  void write(const SimilarWaits& similar) {
    const v1::Wait& wait = *similar.first;
    const v1::Event& event = wait.event();
    paragraph(opening(wait));
    if (wait.kind() == v1::Wait::NAME) {
      field("for", "an event named " + event.name() + " to appear");
    } else if (event.has_channel()) {
      const bool is_full = wait.role() == v1::Wait::KEEPS_SLOT;
      field("for", concat("channel ", title_of(event), ", which is ", is_full ? "full" : "empty"));
      field("state", describe_memory(event));
      write_debtors(wait);
    } else {
      field("for", concat("record ", wait.sequence(), " of ", title_of(event)));
      field("latest", latest_of(event));
      write_debtors(wait);
    }
    if (wait.one_of_several()) {
      field("note", "it can go on without it: a wait for any, a poller or a callback");
    }
    if (wait.has_breaks_in()) {
      field("deadline", "the event breaks in " + describe(wait.breaks_in()));
    } else if (is_stream_ahead(wait) && !wait.owed_by().empty()) {
      field("deadline", "none while somebody may still make the record");
    }
    if (similar.others != 0) {
      field("also", count_of(similar.others, "more wait") + " like it on this event");
    }
    if (shows_domains_) {
      field("domain", event.domain());
    }
  }

  void write(const v1::Explanation::Cycle& cycle) {
    paragraph(concat(cycle.guess() ? "Likely cycle" : "Cycle", ": these ", cycle.clients_size(),
                     " processes wait for each other."));
    Table members;
    for (int i = 0; i < cycle.clients_size(); ++i) {
      const v1::Client& next = cycle.clients((i + 1) % cycle.clients_size());
      std::vector row{"  " + cycle.clients(i).id(), describe(cycle.clients(i).process())};
      if (!cycle.tangled()) {
        row.push_back(concat("waits for pid ", next.process().pid(), id_if_needed(next)));
      }
      members.add(std::move(row));
    }
    text_ += members.text();
  }

  void write_incomplete(const v1::Client& client) {
    paragraph("Incomplete: " + describe_unshown_waits(client) + ".");
  }

  void write_maybe_blocked(const google::protobuf::RepeatedPtrField<v1::Client>& clients) {
    paragraph("Possible lazy-loading deadlock: a stream has long waited ahead in");
    for (const v1::Client& client : clients) {
      line("  " + name(client));
    }
    text_ += kLazyLoadingAdvice;
  }

  void write(const v1::Explanation::Remedy& remedy) {
    paragraph(remedy.purpose() + ":");
    line("  " + remedy.command());
  }

  [[nodiscard]] const std::string& text() const noexcept { return text_; }

 private:
  void note(const v1::Client& client) {
    if (!client.id().empty()) {
      processes_by_pid_[client.process().pid()].insert(process_key(client));
    }
  }

  // Tells apart clients that have the same pid, each in its own container.
  std::string id_if_needed(const v1::Client& client) {
    return processes_by_pid_[client.process().pid()].size() > 1 ? " " + client.id() : "";
  }

  std::string name(const v1::Client& client) {
    return describe(client.process()) + id_if_needed(client);
  }

  std::string opening(const v1::Wait& wait) {
    const v1::Client& waiter = wait.waiter();
    const std::string waited = " has waited " + describe(wait.waited());
    if (wait.kind() == v1::Wait::NAME) {
      return (waiter.process().pid() != 0 ? describe(waiter.process()) : "A program") + waited;
    }
    if (wait.kind() == v1::Wait::CALL) {
      return (waiter.process().pid() != 0 ? describe(waiter.process()) : "A caller") + waited +
             " through gRPC";
    }
    return concat(name(waiter), waited,
                  wait.kind() == v1::Wait::STREAM ? " on a stream" : " on the host",
                  is_halted(waiter) ? ", and is " + state_of(waiter) : "");
  }

  static std::string latest_of(const v1::Event& event) {
    if (event.sequence() == 0) {
      return "none yet";
    }
    return concat(
        "record ", event.sequence(), ", ", state_of(event),
        event.pending_records() > 1 ? concat("; ", event.pending_records(), " are pending") : "");
  }

  static std::string role_of(const v1::Wait& wait) {
    const bool is_alone = wait.owed_by_size() == 1;
    if (wait.role() == v1::Wait::RECORDER) {
      return is_alone ? "it made the record" : "one of these made it";
    }
    if (wait.role() == v1::Wait::WRITER) {
      return is_alone ? "the writer" : "a writer";
    }
    if (wait.role() == v1::Wait::KEEPS_SLOT) {
      return "it holds a slot, or has a message to read";
    }
    if (wait.role() == v1::Wait::PRODUCER) {
      return is_alone ? "the producer" : "a producer";
    }
    return "a guess: it holds the event";
  }

  static std::string nobody(const v1::Wait& wait) {
    if (wait.role() == v1::Wait::WRITER) {
      return "nobody: the channel has no writer";
    }
    if (wait.role() == v1::Wait::KEEPS_SLOT) {
      return wait.event().channel().readers() == 0 ? "nobody: the channel has no reader"
                                                   : "a GPU that is still working on a slot";
    }
    if (wait.role() != v1::Wait::HOLDER) {
      return "nobody that is still attached";
    }
    return wait.event().kept() ? "nobody: only waiters hold the event, but anyone may record"
                               : concat("nobody: only waiters hold the event; pid ",
                                        wait.event().creator_pid(), " created it");
  }

  void write_debtors(const v1::Wait& wait) {
    const char* label = "owed by";
    if (wait.owed_by().empty()) {
      field(label, nobody(wait));
    }
    if (!wait.event().host().empty() && !wait.owed_by().empty()) {
      field(label, concat(describe(wait.owed_by(0).process()), "; ", role_of(wait)));
      field("next", "`evring why` and `evring clients` on " + wait.event().host() +
                        " show that process, and `evring doctor` here checks the link");
      return;
    }
    for (const v1::Client& debtor : wait.owed_by()) {
      field(std::exchange(label, "or by"),
            concat(process_key(debtor) == process_key(wait.waiter()) ? "itself" : name(debtor),
                   ", ", debtor.state() == v1::Client::UNKNOWN ? "state " : "", state_of(debtor),
                   "; ", role_of(wait)));
    }
    if (wait.owed_by_others() != 0) {
      field(label, count_of(wait.owed_by_others(), "other"));
    }
  }

  void paragraph(const std::string& first_line) {
    text_ += text_.empty() ? "" : "\n";
    line(first_line);
  }

  void field(std::string label, const std::string& value) {
    label.resize(sizeof "deadline" + 1, ' ');
    line("  " + label + value);
  }

  void line(const std::string& untrusted) { text_ += printable(untrusted) + "\n"; }

  bool shows_domains_;
  std::map<std::int32_t, std::set<std::string>> processes_by_pid_;
  std::string text_;
};

}  // namespace

std::string to_text(const v1::Explanation& explanation, bool shows_domains) {
  ExplanationWriter writer(explanation.waits(), shows_domains);
  for (const SimilarWaits& similar : merge_similar(explanation.waits())) {
    writer.write(similar);
  }
  for (const v1::Client& client : explanation.incomplete()) {
    writer.write_incomplete(client);
  }
  for (const v1::Explanation::Cycle& cycle : explanation.cycles()) {
    writer.write(cycle);
  }
  if (!explanation.maybe_blocked().empty()) {
    writer.write_maybe_blocked(explanation.maybe_blocked());
  }
  for (const v1::Explanation::Remedy& remedy : explanation.remedies()) {
    writer.write(remedy);
  }
  return writer.text();
}

}  // namespace evring::cli
