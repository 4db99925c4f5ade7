#include "daemon/arena/channel_view.hpp"

#include <algorithm>

namespace evring::daemon {
namespace {

// What cannot be read stays zero.
template <class Entry>
std::vector<Entry> read_entries(int fd, std::uint64_t offset, std::uint64_t count) {
  std::vector<Entry> entries(count);
  std::ignore = pread(fd, entries.data(), count * sizeof(Entry), static_cast<off_t>(offset));
  return entries;
}

std::optional<shm::Handle> life_of(const shm::Member& member) try {
  return member.is_expected == 0 ? std::optional(shm::decode(std::as_bytes(std::span(member.life))))
                                 : std::nullopt;
} catch (const base::Error&) {
  return std::nullopt;  // The entry was being written.
}

}  // namespace

std::optional<ChannelView> ChannelView::read(const BufferTable::Kept& control) {
  const int fd = control.fd.get();
  if ((control.part.anchor.event_flags & shm::kIsChannel) == 0 || control.part.is_on_gpu()) {
    return std::nullopt;
  }
  const auto headers = read_entries<shm::ChannelHeader>(fd, 0, 1);
  const shm::ChannelHeader& header = headers.front();
  if (!header.shape.is_valid()) {
    return std::nullopt;
  }
  ChannelView view{header.shape, shm::Head{header.head}.sequence()};
  for (const shm::Slot& slot : read_entries<shm::Slot>(
           fd, shm::ChannelShape::slot_at(0),
           std::min<std::uint64_t>(header.slots_used, view.shape.most_slots()))) {
    view.messages += shm::SlotState{slot.state}.kind() == shm::SlotState::kFull ? 1 : 0;
  }
  std::uint64_t first_unread = view.sequence + 1;
  for (const shm::Side side : {shm::kWriters, shm::kReaders}) {
    for (const shm::Member& member : read_entries<shm::Member>(
             fd, shm::ChannelShape::member_at(side, 0),
             std::min<std::uint64_t>(header.members_used[side], shm::kMaxMembers))) {
      if (shm::MemberState{member.state}.kind() != shm::Standing::kPresent) {
        continue;
      }
      const bool is_behind =
          side == shm::kReaders && view.shape.mode != shm::ChannelMode::kLatest &&
          (view.shape.mode == shm::ChannelMode::kQueue ? view.messages != 0
                                                       : member.cursor <= view.sequence);
      first_unread =
          is_behind ? std::min<std::uint64_t>(first_unread, member.cursor) : first_unread;
      view.members.push_back({side, life_of(member), shm::load(member.identity),
                              member.is_waiting != 0, is_behind || member.slots_held != 0});
    }
  }
  // A message that all have read stays in its slot until a writer needs that.
  if (view.shape.mode == shm::ChannelMode::kBroadcast) {
    view.messages = static_cast<std::uint32_t>(
        std::min<std::uint64_t>(view.messages, view.sequence + 1 - first_unread));
  }
  return view;
}

}  // namespace evring::daemon
