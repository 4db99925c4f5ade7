// A libcuda.so.1 that takes down whoever loads it.
#include <csignal>

namespace {

[[gnu::constructor]] void crash() { std::raise(SIGKILL); }

}  // namespace
