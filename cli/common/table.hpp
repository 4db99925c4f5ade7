// Text that is safe and aligned in a terminal, whatever names other programs have chosen.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace evring::cli {

// `text` with '?' for whatever a terminal might act on.
std::string printable(std::string_view text);

// At most `width` columns of printable text. What is cut ends in '~'.
std::string clip(std::string_view text, std::size_t width);

// Left-aligned columns. An empty cell shows as "-", and all are made printable.
class Table {
 public:
  void add(std::vector<std::string> row);
  [[nodiscard]] std::string text() const;

 private:
  std::vector<std::vector<std::string>> rows_;
  std::vector<std::size_t> widths_;
};

}  // namespace evring::cli
