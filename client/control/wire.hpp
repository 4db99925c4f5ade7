// The messages of client_service.proto, as protobuf-c has them.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "evring/internal/v1/client_service.pb-c.h"

namespace evring::client::wire {

template <class Message>
inline constexpr const ProtobufCMessageDescriptor* kDescriptor = nullptr;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define EVRING_WIRE_MESSAGE(Name, name)                                  \
  using Name = Evring__Internal__V1__##Name;                             \
  template <>                                                            \
  inline constexpr const ProtobufCMessageDescriptor* kDescriptor<Name> = \
      &evring__internal__v1__##name##__descriptor
// NOLINTEND(bugprone-macro-parentheses)

EVRING_WIRE_MESSAGE(AttachRequest, attach_request);
EVRING_WIRE_MESSAGE(AttachResponse, attach_response);
EVRING_WIRE_MESSAGE(LeaseRequest, lease_request);
EVRING_WIRE_MESSAGE(LeaseResponse, lease_response);
EVRING_WIRE_MESSAGE(BindNameRequest, bind_name_request);
EVRING_WIRE_MESSAGE(ResolveNameRequest, resolve_name_request);
EVRING_WIRE_MESSAGE(ResolveNameResponse, resolve_name_response);
EVRING_WIRE_MESSAGE(ListNamesRequest, list_names_request);
EVRING_WIRE_MESSAGE(ListNamesResponse, list_names_response);
EVRING_WIRE_MESSAGE(Memory, memory);
EVRING_WIRE_MESSAGE(DescriptorRequest, descriptor_request);
EVRING_WIRE_MESSAGE(DescriptorResponse, descriptor_response);

#undef EVRING_WIRE_MESSAGE

template <class Message>
Message empty() noexcept {
  Message message;
  protobuf_c_message_init(kDescriptor<Message>, &message);
  return message;
}

// These lend a value to a message that is only going to be packed.
inline char* borrow(const std::string& text) noexcept { return const_cast<char*>(text.c_str()); }

template <class Element, std::size_t kCount>
ProtobufCBinaryData borrow(const std::array<Element, kCount>& value) noexcept {
  return {sizeof value, reinterpret_cast<std::uint8_t*>(const_cast<Element*>(value.data()))};
}

inline std::span<const std::byte> bytes_of(const ProtobufCBinaryData& field) noexcept {
  return std::as_bytes(std::span(field.data, field.len));
}

std::string pack(const auto& message) {
  std::string bytes(protobuf_c_message_get_packed_size(&message.base), '\0');
  protobuf_c_message_pack(&message.base, reinterpret_cast<std::uint8_t*>(bytes.data()));
  return bytes;
}

struct Free {
  void operator()(auto* message) const noexcept {
    protobuf_c_message_free_unpacked(&message->base, nullptr);
  }
};

template <class Message>
std::unique_ptr<Message, Free> unpack(std::string_view bytes) {
  ProtobufCMessage* message =
      protobuf_c_message_unpack(kDescriptor<Message>, nullptr, bytes.size(),
                                reinterpret_cast<const std::uint8_t*>(bytes.data()));
  if (message == nullptr) {
    base::fail(base::Code::kUnavailable, "the daemon's reply is not a valid ",
               kDescriptor<Message>->short_name);
  }
  return std::unique_ptr<Message, Free>(reinterpret_cast<Message*>(message));
}

}  // namespace evring::client::wire
