// Splits a long list into pages.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include "shm/layout.hpp"

namespace evring::daemon {

// An item's place in a list. A page ends with the place of the next page's first item.
struct Cursor {
  shm::ArenaId arena{};
  std::uint64_t index = 0;

  friend auto operator<=>(const Cursor&, const Cursor&) = default;
};

template <class Item>
struct Page {
  std::vector<Item> items;
  std::optional<Cursor> next;
};

// The first `count` of the items whose `place` is `from` or later.
template <class Item>
Page<Item> page_of(std::vector<Item> items, Cursor from, std::size_t count) {
  std::erase_if(items, [&](const Item& item) { return item.place < from; });
  const std::size_t sorted = std::min(items.size(), count + 1);
  std::ranges::partial_sort(items, items.begin() + sorted, {}, &Item::place);
  const auto next = sorted > count ? std::optional(items[count].place) : std::nullopt;
  items.resize(std::min(sorted, count));
  return {std::move(items), next};
}

}  // namespace evring::daemon
