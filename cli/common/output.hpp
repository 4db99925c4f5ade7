// The daemon's replies as whole lines, for people and for programs.
#pragma once

#include <string>
#include <string_view>

#include "evring/v1/event_service.pb.h"

namespace evring::cli {

std::string to_text(const v1::Event& event);
std::string to_text(const v1::ListEventsResponse& list);
std::string to_text(const v1::ListClientsResponse& list);
std::string to_text(const v1::AbortClientsResponse& response);
std::string to_text(const v1::DeleteEventResponse& response);
std::string to_text(const v1::Record& record);
std::string to_text(const v1::EventChange& change);
std::string to_text(const v1::Status& status);

// Protobuf's JSON mapping, with the .proto file's field names and with default values spelt out.
std::string to_json(const google::protobuf::Message& message);

// Writes to standard output at once, or throws.
void write_out(std::string_view text);

}  // namespace evring::cli
