#include "cli/common/table.hpp"

#include <algorithm>
#include <clocale>
#include <cstdint>
#include <cwchar>
#include <utility>

#include "base/text.hpp"

namespace evring::cli {
namespace {

constexpr std::size_t kGap = 2;

bool starts_character(unsigned char byte) { return (byte & 0xc0) != 0x80; }

// How many columns one character takes in a terminal, which is taken to speak UTF-8 whatever the
// user's locale says.
std::size_t columns_of_character(std::string_view utf8) {
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(unicode);
  std::mbstate_t state{};
  wchar_t character = 0;
  const bool is_whole = std::mbrtowc(&character, utf8.data(), utf8.size(), &state) == utf8.size();
  const int columns = is_whole ? wcwidth(character) : -1;
  uselocale(before);
  return columns < 0 ? 1 : columns;
}

struct Extent {
  std::size_t bytes = 0;
  std::size_t columns = 0;
};

// The longest start of `utf8` that fits in `most_columns`.
Extent measure(std::string_view utf8, std::size_t most_columns = SIZE_MAX) {
  Extent extent;
  while (!utf8.empty()) {
    const std::size_t bytes =
        std::find_if(utf8.begin() + 1, utf8.end(), starts_character) - utf8.begin();
    const std::size_t columns = bytes == 1 ? 1 : columns_of_character(utf8.substr(0, bytes));
    if (extent.columns + columns > most_columns) {
      break;
    }
    extent = {extent.bytes + bytes, extent.columns + columns};
    utf8.remove_prefix(bytes);
  }
  return extent;
}

}  // namespace

std::string printable(std::string_view text) { return base::make_plain(text, text.size()); }

std::string clip(std::string_view text, std::size_t width) {
  std::string plain = printable(text);
  if (measure(plain).columns <= width) {
    return plain;
  }
  plain.resize(measure(plain, std::max<std::size_t>(width, 1) - 1).bytes);
  return plain + '~';
}

void Table::add(std::vector<std::string> row) {
  widths_.resize(std::max(widths_.size(), row.size()));
  for (std::size_t i = 0; i < row.size(); ++i) {
    row[i] = row[i].empty() ? "-" : printable(row[i]);
    widths_[i] = std::max(widths_[i], measure(row[i]).columns);
  }
  rows_.push_back(std::move(row));
}

std::string Table::text() const {
  std::string text;
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      text += row[i];
      if (i + 1 < row.size()) {
        text.append(widths_[i] - measure(row[i]).columns + kGap, ' ');
      }
    }
    text += '\n';
  }
  return text;
}

}  // namespace evring::cli
