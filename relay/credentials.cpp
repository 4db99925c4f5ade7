#include "relay/credentials.hpp"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <evring/event.hpp>
#include <fstream>
#include <sstream>

#include "base/error.hpp"

namespace evring::relay {
namespace {

using Bio = std::unique_ptr<BIO, detail::Deleter<BIO_free>>;
using Key = std::unique_ptr<EVP_PKEY, detail::Deleter<EVP_PKEY_free>>;
using Certificate = std::unique_ptr<X509, detail::Deleter<X509_free>>;

constexpr long kYear = 365L * 24 * 3600;

std::string read_file(const std::string& path, const char* option) {
  std::ostringstream text;
  if (std::ifstream file(path); !(text << file.rdbuf())) {
    base::fail(base::Code::kInvalidArgument, "cannot read ", option, " \"", path,
               "\", or it is empty");
  }
  return text.str();
}

Bio reader_of(const std::string& text) {
  return Bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

Certificate parse_certificate(const std::string& text, const std::string& path) {
  Certificate certificate(PEM_read_bio_X509(reader_of(text).get(), nullptr, nullptr, nullptr));
  if (!certificate) {
    base::fail(base::Code::kInvalidArgument, path, " has no certificate in PEM form");
  }
  return certificate;
}

}  // namespace

std::string make_throw_away_credentials() {
  const Key key(EVP_EC_gen("P-256"));
  const Certificate owned(X509_new());
  const Bio text(BIO_new(BIO_s_mem()));
  X509* certificate = owned.get();
  const auto extend = [&](int kind, const std::string& value) {
    const std::unique_ptr<X509_EXTENSION, detail::Deleter<X509_EXTENSION_free>> extension(
        X509V3_EXT_conf_nid(nullptr, nullptr, kind, value.c_str()));
    return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
  };
  // It is valid from a year ago, since the nodes' clocks may disagree.
  const bool is_made =
      key && owned && text && X509_set_version(certificate, X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) == 1 &&
      X509_gmtime_adj(X509_getm_notBefore(certificate), -kYear) != nullptr &&
      X509_gmtime_adj(X509_getm_notAfter(certificate), 10 * kYear) != nullptr &&
      X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                 reinterpret_cast<const unsigned char*>(kThrowAwayName), -1, -1,
                                 0) == 1 &&
      X509_set_issuer_name(certificate, X509_get_subject_name(certificate)) == 1 &&
      X509_set_pubkey(certificate, key.get()) == 1 &&
      extend(NID_basic_constraints, "critical,CA:TRUE") &&
      extend(NID_subject_alt_name, base::concat("DNS:", kThrowAwayName)) &&
      X509_sign(certificate, key.get(), EVP_sha256()) > 0 &&
      PEM_write_bio_X509(text.get(), certificate) == 1 &&
      PEM_write_bio_PrivateKey(text.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1;
  if (!is_made) {
    base::fail(base::Code::kUnavailable, "OpenSSL cannot make a certificate");
  }
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(text.get(), &bytes);
  return {bytes, static_cast<std::size_t>(size)};
}

Credentials read_credentials(const Options& options) {
  Credentials credentials{read_file(options.certificate, "--cert"), read_file(options.key, "--key"),
                          read_file(options.authority, "--ca")};
  parse_certificate(credentials.authority, options.authority);
  const Certificate certificate = parse_certificate(credentials.certificate, options.certificate);
  const auto no_password = [](char*, int, int, void*) { return -1; };
  const Key key(
      PEM_read_bio_PrivateKey(reader_of(credentials.key).get(), nullptr, no_password, nullptr));
  if (!key) {
    base::fail(base::Code::kInvalidArgument, options.key, " has no unencrypted key in PEM form");
  }
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    base::fail(base::Code::kInvalidArgument, options.key, " is not the key of ",
               options.certificate);
  }
  return credentials;
}

}  // namespace evring::relay
