#include "tests/unit/fuzz/fuzzer.hpp"

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <span>

#include "base/text.hpp"

namespace evring::fuzz {

void require(bool holds, const char* promise) {
  if (!holds) {
    std::fprintf(stderr, "not true: %s\n", promise);
    std::abort();
  }
}

void require_plain(std::string_view text) {
  require(base::make_plain(text, text.size()) == text, "text for people is plain");
}

}  // namespace evring::fuzz

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.

// Writes the seeds into the corpus: the first argument that is no flag, unless that is a file.
extern "C" [[gnu::visibility("default")]] int LLVMFuzzerInitialize(int* count, char*** arguments) {
  using namespace evring;
  for (const std::filesystem::path corpus : std::span(*arguments, *count).subspan(1)) {
    if (corpus.native().starts_with('-')) {
      continue;
    }
    if (!is_regular_file(corpus)) {
      create_directories(corpus);
      int number = 0;
      for (const std::string& seed : fuzz::seeds()) {
        std::ofstream(corpus / base::concat("seed-", ++number), std::ios::binary) << seed;
        fuzz::require(fuzz::run(fuzz::Input(seed)), "each seed is accepted");
      }
    }
    break;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  evring::fuzz::run(evring::fuzz::Input({reinterpret_cast<const char*>(data), size}));
  return 0;
}

// NOLINTEND(readability-identifier-naming)
