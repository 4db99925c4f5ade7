#include "cli/common/waits.hpp"

#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"

namespace evring::cli {
namespace {

std::string progress_key(const v1::Wait& wait) {
  const v1::Event& event = wait.event();
  return base::concat(wait.waiter().id(), " ", event.handle(), " ", wait.sequence(), " ",
                      event.sequence(), " ", event.pending_records());
}

}  // namespace

std::string process_key(const v1::Client& client) {
  if (client.pid_namespace() == 0 || client.keeper_thread() == 0) {
    return client.id() + " " + client.domain();
  }
  return base::concat(client.pid_namespace(), "/", client.keeper_thread(), " ", client.domain());
}

void sort_longest_first(WaitList& waits) {
  std::stable_sort(waits.pointer_begin(), waits.pointer_end(),
                   [](const v1::Wait* a, const v1::Wait* b) { return a->waited() > b->waited(); });
}

std::vector<SimilarWaits> merge_similar(const WaitList& waits) {
  std::vector<SimilarWaits> merged;
  std::map<std::string, std::size_t> places;
  for (const v1::Wait& wait : waits) {
    const v1::Event& event = wait.event();
    const std::string key = base::concat(
        wait.waiter().id(), " ", wait.waiter().process().pid(), " ", static_cast<int>(wait.kind()),
        " ", event.domain(), " ", event.handle().empty() ? event.name() : event.handle());
    if (const auto [place, is_new] = places.try_emplace(key, merged.size()); is_new) {
      merged.push_back({&wait, 0});
    } else {
      SimilarWaits& similar = merged[place->second];
      similar = {wait.sequence() < similar.first->sequence() ? &wait : similar.first,
                 similar.others + 1};
    }
  }
  return merged;
}

WaitList stuck_waits(const WaitList& earlier, const WaitList& later) {
  std::set<std::string> before;
  for (const v1::Wait& wait : earlier) {
    before.insert(progress_key(wait));
  }
  WaitList stuck;
  for (const v1::Wait& wait : later) {
    if (before.contains(progress_key(wait))) {
      *stuck.Add() = wait;
    }
  }
  return stuck;
}

}  // namespace evring::cli
