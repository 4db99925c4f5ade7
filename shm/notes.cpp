#include "shm/notes.hpp"

#include <evring/evring.h>

#include <cstring>

#include "base/text.hpp"

namespace evring::shm {

void store_text(std::span<Word64> words, std::string_view text) {
  std::string padded = base::make_plain(text, words.size_bytes() - 1);
  padded.resize(words.size_bytes());
  for (std::size_t i = 0; i < words.size(); ++i) {
    std::uint64_t word = 0;
    std::memcpy(&word, &padded[i * sizeof word], sizeof word);
    words[i].store(word, std::memory_order_relaxed);
  }
}

std::string load_text(std::span<const Word64> words) {
  std::string untrusted(words.size_bytes(), '\0');
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::uint64_t word = words[i].load(std::memory_order_relaxed);
    std::memcpy(&untrusted[i * sizeof word], &word, sizeof word);
  }
  return base::make_plain(std::string_view(untrusted).substr(0, untrusted.find('\0')),
                          words.size_bytes() - 1);
}

std::string describe(const ProcessInfo& process) {
  if (process.pid == 0 && !process.host.empty()) {
    return "host " + process.host;
  }
  // A process that was gone before anybody looked has no command.
  const bool has_both = !process.command.empty() && !process.label.empty();
  const std::string names = base::concat(process.command, has_both ? ", " : "", process.label);
  return base::concat("pid ", process.pid, names.empty() ? "" : " (" + names + ")",
                      process.host.empty() ? "" : " on ", process.host);
}

void store(Identity& identity, const ProcessInfo& process) {
  identity.pid.store(static_cast<std::uint32_t>(process.pid));
  store_text(identity.command.words, process.command);
  store_text(identity.label.words, process.label);
}

ProcessInfo load(const Identity& identity) {
  return {static_cast<std::int32_t>(identity.pid.load()), load_text(identity.command.words),
          load_text(identity.label.words)};
}

const Notes* notes_with(const RingRef& ring, std::uint32_t part) noexcept {
  return (ring->notes.load() & part) != 0 ? &ring.arena().notes(ring.index()) : nullptr;
}

void validate(const Labels& labels) {
  base::require_plain("group", labels.group, Label::kMaxLength);
  base::require_plain("label", labels.label, Label::kMaxLength);
}

void write_labels(const RingRef& ring, const Labels& labels) {
  if (!labels.group.empty() || !labels.label.empty()) {
    write_notes(ring, kHasLabels, [&](Notes& notes) {
      store_text(notes.group.words, labels.group);
      store_text(notes.label.words, labels.label);
    });
  }
}

void relabel(const RingRef& ring, const std::string& label) {
  const bool has_labels = notes_with(ring, kHasLabels) != nullptr;
  write_notes(ring, kHasLabels, [&](Notes& notes) {
    if (!has_labels) {
      store_text(notes.group.words, {});  // It may still hold an earlier event's group.
    }
    store_text(notes.label.words, label);
  });
}

Labels labels_of(const RingRef& ring) {
  const Notes* notes = notes_with(ring, kHasLabels);
  return notes != nullptr ? Labels{load_text(notes->group.words), load_text(notes->label.words)}
                          : Labels{};
}

std::uint64_t hash_group(std::string_view group) noexcept {
  if (group.empty()) {
    return 0;
  }
  // FNV-1a, since libraries of all ages must agree. The daemon also compares the names.
  std::uint64_t hash = 0xCBF2'9CE4'8422'2325;
  for (const char c : group) {
    hash = (hash ^ static_cast<unsigned char>(c)) * 0x100'0000'01B3;
  }
  return hash | 1;
}

std::string name_of(const RingRef& ring) {
  const Notes* notes = notes_with(ring, kHasName);
  return notes != nullptr && ring->phase.load() == kIntact ? load_text(notes->name.words) : "";
}

std::string describe(const RingRef& ring) {
  const Notes* notes = notes_with(ring, kHasName);
  const std::string name = notes != nullptr ? load_text(notes->name.words) : labels_of(ring).label;
  const std::uint32_t flags = ring->flags.load();
  if ((flags & kIsHidden) != 0) {
    return "the life of a channel's writer or reader";
  }
  const char* noun = (flags & kIsBuffer) != 0 ? "buffer" : "event";
  noun = (flags & kIsChannel) != 0 ? "channel" : noun;
  return name.empty() ? base::concat("an unnamed ", noun) : base::concat(noun, " \"", name, "\"");
}

std::string describe(const DeviceId& device) {
  std::string uuid = base::to_hex(std::as_bytes(std::span(device.uuid)));
  for (const std::size_t dash : {20, 16, 12, 8}) {
    uuid.insert(dash, 1, '-');
  }
  return base::concat(device.kind == EVRING_BACKEND_HIP ? "hip:" : "cuda:GPU-", uuid);
}

void offer_device(Ring& ring, const DeviceId& device) noexcept {
  std::uint32_t none = 0;
  if (ring.device_kind.compare_exchange_strong(none, kDeviceBeingSet)) {
    ring.device[0].store(device.uuid[0], std::memory_order_relaxed);
    ring.device[1].store(device.uuid[1], std::memory_order_relaxed);
    ring.device_kind.store(device.kind, std::memory_order_release);  // For device_of().
  }
}

std::optional<DeviceId> device_of(const Ring& ring) noexcept {
  const std::uint32_t kind = ring.device_kind.load();
  if (kind == 0 || kind == kDeviceBeingSet) {
    return std::nullopt;
  }
  return DeviceId{kind, {ring.device[0].load(), ring.device[1].load()}};
}

}  // namespace evring::shm
