// The input is what a daemon sends to libevring, after a byte that says how much comes at a time.
#include <array>

#include "client/control/grpc_exchange.hpp"
#include "client/control/wire.hpp"
#include "shm/handle.hpp"
#include "tests/unit/fuzz/fuzzer.hpp"

namespace evring::fuzz {
namespace {

namespace wire = client::wire;

// Packing reads every field, which shows the sanitizer any that points astray.
template <class Message>
bool unpacks(const std::string& bytes, const auto& use) {
  return accepts([&] {
    const auto message = wire::unpack<Message>(bytes);
    wire::unpack<Message>(wire::pack(*message));
    use(*message);
  });
}

bool is_some_reply(const std::string& bytes) {
  const auto ignore = [](const auto&) {};
  const auto decode = [](const auto& reply) { shm::decode(wire::bytes_of(reply.handle)); };
  const auto name = [](const auto& reply) { base::name_of(base::code_numbered(reply.status)); };
  const std::array results = {unpacks<wire::AttachResponse>(bytes, ignore),
                              unpacks<wire::LeaseResponse>(bytes, ignore),
                              unpacks<wire::ResolveNameResponse>(bytes, decode),
                              unpacks<wire::DescriptorResponse>(bytes, name)};
  return results != decltype(results){};
}

enum Frame : std::uint8_t { kData = 0, kHeaders = 1, kSettings = 4, kPing = 6 };
constexpr std::uint8_t kEndStream = 1;
constexpr std::uint8_t kEndHeaders = 4;

std::string frame(Frame type, std::uint8_t flags, const std::string& payload) {
  const std::uint8_t stream = type == kData || type == kHeaders ? 1 : 0;
  return std::string(2, '\0') + put(static_cast<std::uint8_t>(payload.size()), type, flags) +
         std::string(3, '\0') + put(stream) + payload;
}

// An HPACK literal, with no index and no Huffman code.
std::string field(const std::string& name, const std::string& value) {
  return '\0' + put_text(name) + put_text(value);
}

std::string exchange_of(const std::string& message, const std::string& trailers) {
  return put(std::uint8_t{20}) + frame(kSettings, 0, "") + frame(kPing, 0, "12345678") +
         frame(kHeaders, kEndHeaders, field(":status", "200")) +
         frame(kData, 0, std::string(4, '\0') + put_text(message)) +
         frame(kHeaders, kEndHeaders | kEndStream, trailers);
}

}  // namespace

bool run(Input input) {
  const std::size_t at_a_time = 1 + input.take<std::uint8_t>();
  client::GrpcExchange exchange("/evring.internal.v1.ClientService/Attach", "request");
  std::string outgoing;
  const bool is_http2 = accepts([&] {
    for (exchange.append_outgoing(outgoing); !exchange.is_over() && !input.empty();
         exchange.append_outgoing(outgoing)) {
      exchange.receive(input.take_bytes(at_a_time));
    }
  });
  if (!is_http2 || !exchange.is_over()) {
    return false;
  }
  std::string reply;
  return !accepts([&] { reply = exchange.reply(); }) || is_some_reply(reply);
}

std::vector<std::string> seeds() {
  const std::string ok = field("grpc-status", "0");
  const std::string first_field = "\x0A";
  return {exchange_of(first_field + put_text(put(shm::ArenaId{1, 2})) + "\x10\x03\x18\x07", ok),
          exchange_of(first_field + put_text("\x01\x02\x03"), ok),
          exchange_of(first_field + put_text(put(shm::encode({.base = 1}))), ok),
          exchange_of("\x08\x09\x12" + put_text("no such event"), ok),
          exchange_of("", field("grpc-status", "12")),
          exchange_of("", field("grpc-status", "5") + field(base::kErrorTrailer, "NotFound") +
                              field("grpc-message", "NotFound: caf%C3%A9 %"))};
}

}  // namespace evring::fuzz
