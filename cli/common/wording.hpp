// Parts of replies, in the same words in every command.
#pragma once

#include <cstdint>
#include <string>

#include "evring/v1/event_service.pb.h"

namespace evring::cli {

std::string lower(std::string word);

std::string state_of(const v1::Event& event);
std::string state_of(const v1::Client& client);

// "pid 12 (python, rank 3)"
std::string describe(const v1::Process& process);
std::string describe(const v1::Failure& failure);

// "pid 12 (python) has at least 3 waits that it cannot show"
std::string describe_unshown_waits(const v1::Client& client);

// The two largest units: "1d 2h", "3m 4s". Below a minute, "4.2s" or "15ms".
std::string describe(const google::protobuf::Duration& duration);

// Its name; else its label in brackets; else a short tag that stands for its handle.
std::string title_of(const v1::Event& event);

// "1 wait", "2 waits"
std::string count_of(std::uint64_t count, const std::string& noun);

std::string mebibytes(std::uint64_t bytes);

// What kind of buffer or channel the event stands for. Empty for a plain event.
std::string describe_memory(const v1::Event& event);

}  // namespace evring::cli
