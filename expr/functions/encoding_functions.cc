// Bytes as text and text as bytes: digits, Base64, character sets, hashes and URLs.
#include <openssl/evp.h>
#include <openssl/rand.h>

#include <algorithm>
#include <array>
#include <charconv>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include "common/base/check.h"
#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/base/utf8.h"
#include "expr/kernel.h"

namespace weir::expr {
namespace {

using enum Type::Kind;
using Text = std::string_view;

constexpr Text kLowerHex = "0123456789abcdef";
constexpr Text kUpperHex = "0123456789ABCDEF";

void AppendHex(Text bytes, Text digits, ByteBuffer& out) {
  for (const char byte : bytes) {
    out.AppendByte(digits[byte >> 4 & 15]);
    out.AppendByte(digits[byte & 15]);
  }
}

bool AppendHexByte(Text digits, ByteBuffer& out) {
  uint8_t byte = 0;
  const bool valid = std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end();
  out.AppendByte(byte);
  return valid;
}

// As in Flink, the first digit of an odd-length text becomes a zero byte.
bool Unhex(ByteBuffer& out, Text text) {
  if (text.size() % 2 == 1) out.AppendByte(0);
  for (size_t at = text.size() % 2; at < text.size(); at += 2) {
    if (!AppendHexByte(text.substr(at, 2), out)) return false;
  }
  return true;
}

void AppendInBase(int64_t number, int base, ByteBuffer& out) {
  std::array<char, 64> digits;
  char* const end =
      std::to_chars(digits.begin(), digits.end(), static_cast<uint64_t>(number), base).ptr;
  std::transform(digits.data(), end, out.Extend(end - digits.data()), absl::ascii_toupper);
}

absl::StatusOr<Column> ToBase64(const Call& call) {
  std::string text;
  return MapRows<Text>(call, [&](Text bytes) {
    absl::Base64Escape({bytes.data(), bytes.size()}, &text);
    return Text(text);
  });
}

absl::StatusOr<Column> FromBase64(const Call& call) {
  std::string bytes;
  ByteBuffer text;
  return MapRows<Text>(call, [&](Text encoded) -> absl::StatusOr<Text> {
    if (!absl::Base64Unescape({encoded.data(), encoded.size()}, &bytes)) {
      return Invalid("'{}' is not Base64", Excerpt(encoded));
    }
    text.Clear();
    utf8::AppendReplacingInvalid(bytes, text);
    return text.view();
  });
}

void ForEachUtf16Unit(Text text, auto function) {
  while (!text.empty()) utf8::ForEachUtf16Unit(utf8::TakeCode(text), function);
}

// The character set that encode() or decode() is given: one of the six that every Java has.
struct NamedEncoding {
  static absl::StatusOr<NamedEncoding> Compile(Text given) {
    constexpr std::array<Text, 8> kNames = {"UTF-8",      "UTF8",   "US-ASCII", "ASCII",
                                            "ISO-8859-1", "UTF-16", "UTF-16BE", "UTF-16LE"};
    if (std::ranges::count(kNames, absl::AsciiStrToUpper(std::string(given))) == 0) {
      return Invalid(
          "the character set '{}' is not supported; choose from UTF-8, US-ASCII, ISO-8859-1, "
          "UTF-16, UTF-16BE and UTF-16LE",
          Excerpt(given));
    }
    WEIR_ASSIGN_OR_RETURN(TextDecoder decoder, TextDecoder::Open(given));
    return NamedEncoding{CanonicalEncodingName(given), std::move(decoder)};
  }

  std::string name;
  TextDecoder decoder;
};

// As in Java, a character that the set lacks becomes '?', and "UTF-16" is big-endian with a mark.
absl::StatusOr<Column> EncodeText(const Call& call) {
  auto& encodings = call.site.Cached<CompiledCache<NamedEncoding>>();
  ByteBuffer out;
  return MapRows<Text, Text>(call, [&](Text text, Text given) -> absl::StatusOr<Text> {
    const absl::StatusOr<NamedEncoding>& encoding = encodings.Get(given);
    WEIR_RETURN_IF_ERROR(encoding.status());
    const Text name = encoding->name;
    if (name == "utf8" || text.empty()) return text;
    out.Clear();
    if (name.starts_with("utf16")) {
      if (name == "utf16") out.Append("\xfe\xff");
      ForEachUtf16Unit(text, [&, little = name == "utf16le"](uint16_t unit) {
        out.AppendFixed(little ? unit : __builtin_bswap16(unit));
      });
      return out.view();
    }
    for (const char32_t last = name == "iso88591" ? 0xff : 0x7f; !text.empty();) {
      const char32_t code = utf8::TakeCode(text);
      out.AppendByte(code <= last ? code : '?');
    }
    return out.view();
  });
}

// As in Java, invalid input becomes U+FFFD, and "UTF-16" is big-endian unless a mark says
// otherwise.
absl::StatusOr<Column> DecodeBytes(const Call& call) {
  auto& encodings = call.site.Cached<CompiledCache<NamedEncoding>>();
  ByteBuffer out;
  return MapRows<Text, Text>(call, [&](Text bytes, Text given) -> absl::StatusOr<Text> {
    absl::StatusOr<NamedEncoding>* encoding = &encodings.Get(given);
    if (encoding->ok() && (*encoding)->name == "utf16") {
      const Text marked = EncodingOfByteOrderMark(bytes.substr(0, 2));
      if (!marked.empty()) bytes.remove_prefix(2);
      encoding = &encodings.Get(marked == "utf16le" ? "UTF-16LE" : "UTF-16BE");
    }
    WEIR_RETURN_IF_ERROR(encoding->status());
    auto& [name, decoder] = **encoding;
    out.Clear();
    if (name == "utf8") {
      utf8::AppendReplacingInvalid(bytes, out);
      return out.view();
    }
    while (true) {
      std::span room(out.Extend(2 * bytes.size()), 2 * bytes.size());
      decoder.Decode(bytes, room);
      out.Truncate(out.size() - room.size());
      if (bytes.empty()) return out.view();
      utf8::AppendCode(utf8::kReplacement, out);
      // Java skips one code unit, and after a high surrogate the next one too.
      size_t invalid = name.starts_with("utf16") ? 2 : 1;
      if (invalid == 2 && bytes.size() > 1 && (bytes[name == "utf16le" ? 1 : 0] & 0xfc) == 0xd8) {
        invalid = 4;
      }
      bytes.remove_prefix(std::min(invalid, bytes.size()));
    }
  });
}

struct Hasher {
  static absl::StatusOr<Hasher> Compile(Text name) {
    Hasher hasher;
    hasher.algorithm.reset(EVP_MD_fetch(nullptr, std::string(name).c_str(), nullptr));
    if (!hasher.algorithm) return Invalid("there is no hash function {}", name);
    return hasher;
  }

  void AppendDigest(Text bytes, ByteBuffer& out) const {
    std::array<unsigned char, EVP_MAX_MD_SIZE> digest;
    unsigned size = 0;
    WEIR_CHECK(EVP_DigestInit_ex(context.get(), algorithm.get(), nullptr) == 1 &&
               EVP_DigestUpdate(context.get(), bytes.data(), bytes.size()) == 1 &&
               EVP_DigestFinal_ex(context.get(), digest.data(), &size) == 1);
    AppendHex({reinterpret_cast<const char*>(digest.data()), size}, kLowerHex, out);
  }

  std::unique_ptr<EVP_MD, void (*)(EVP_MD*)> algorithm{nullptr, EVP_MD_free};
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

absl::Status CheckSha2Bits(int64_t bits) {
  if (bits == 224 || bits == 256 || bits == 384 || bits == 512) return absl::OkStatus();
  return Invalid("sha2 takes 224, 256, 384 or 512 bits, not {}", bits);
}

// The function's name is the algorithm's, unless a second operand gives the bits of a SHA-2.
absl::StatusOr<Column> Hash(const Call& call) {
  ByteBuffer out;
  std::string name = call.site.function->name;
  return ForRows(call, [&](size_t row) -> absl::StatusOr<Text> {
    if (call.operands.size() > 1) name = "sha2-" + std::to_string(call.operands[1].Word(row));
    const absl::StatusOr<Hasher>& hasher = call.site.Cached<CompiledCache<Hasher>>().Get(name);
    WEIR_RETURN_IF_ERROR(hasher.status());
    out.Clear();
    hasher->AppendDigest(call.operands[0].String(row), out);
    return out.view();
  });
}

// The absolute value of Java's String.hashCode.
int32_t HashCode(Text text) {
  uint32_t hash = 0;
  ForEachUtf16Unit(text, [&](uint32_t unit) { hash = hash * 31 + unit; });
  return static_cast<int32_t>(hash >> 31 != 0 ? -hash : hash);
}

absl::StatusOr<Column> RandomUuids(const Call& call) {
  constexpr size_t kUuidBytes = 16;
  std::string random(call.rows * kUuidBytes, '\0');
  WEIR_CHECK(RAND_bytes(reinterpret_cast<unsigned char*>(random.data()),
                        static_cast<int>(random.size())) == 1);
  ByteBuffer out;
  return ForRows(call, [&](size_t row) {
    char* bytes = &random[row * kUuidBytes];
    bytes[6] = static_cast<char>((bytes[6] & 0x0f) | 0x40);
    bytes[8] = static_cast<char>((bytes[8] & 0x3f) | 0x80);
    out.Clear();
    for (const size_t size : {4, 2, 2, 2, 6}) {
      if (!out.empty()) out.AppendByte('-');
      AppendHex({std::exchange(bytes, bytes + size), size}, kLowerHex, out);
    }
    return out.view();
  });
}

// As HTML's forms have it, with + for a space.
void EncodeUrl(ByteBuffer& out, Text text) {
  for (const char c : text) {
    if (absl::ascii_isalnum(c) || Text(".-*_ ").find(c) != Text::npos) {
      out.AppendByte(c == ' ' ? '+' : c);
    } else {
      out.AppendByte('%');
      AppendHex({&c, 1}, kUpperHex, out);
    }
  }
}

absl::StatusOr<Column> DecodeUrls(const Call& call) {
  ByteBuffer bytes;
  return MapToText<Text>(call, [&](ByteBuffer& out, Text text) {
    bytes.Clear();
    for (size_t at = 0; at < text.size(); ++at) {
      if (text[at] != '%') {
        bytes.AppendByte(text[at] == '+' ? ' ' : text[at]);
      } else if (at += 2; at >= text.size() || !AppendHexByte(text.substr(at - 1, 2), bytes)) {
        return false;
      }
    }
    utf8::AppendReplacingInvalid(bytes.view(), out);
    return true;
  });
}

// Removes `mark` and all after it from `text`, and returns what came after it.
std::optional<Text> CutAt(char mark, Text& text) {
  const size_t at = text.find(mark);
  if (at == Text::npos) return std::nullopt;
  return std::exchange(text, text.substr(0, at)).substr(at + 1);
}

// As java.net.URL, which knows only a few protocols.
std::optional<Text> UrlPart(Text url, Text part) {
  constexpr std::array<Text, 5> kProtocols = {"https", "http", "ftp", "file", "mailto"};
  url = utf8::Trimmed(url);
  const Text scheme = url.substr(0, url.find(':'));
  const auto* protocol = std::ranges::find_if(kProtocols, [&](Text known) {
    return std::ranges::equal(scheme, known, {}, absl::ascii_tolower);
  });
  if (protocol == kProtocols.end() || scheme.size() == url.size()) return std::nullopt;
  url.remove_prefix(scheme.size() + 1);
  const std::optional<Text> fragment = CutAt('#', url);
  std::optional<Text> authority;
  if (url.starts_with("//")) {
    authority = url.substr(2, url.find_first_of("/?", 2) - 2);
    url.remove_prefix(authority->size() + 2);
  }
  Text user = authority.value_or("");
  const std::optional<Text> after_user = CutAt('@', user);
  const Text address = after_user.value_or(user);
  const size_t colon = address.find(':', address.starts_with('[') ? address.find(']') : 0);
  if (colon != Text::npos && !std::ranges::all_of(address.substr(colon + 1), absl::ascii_isdigit)) {
    return std::nullopt;
  }
  if (part == "HOST") return address.substr(0, colon);
  if (part == "FILE") return url;
  const std::optional<Text> query = CutAt('?', url);
  if (part == "PATH") return url;
  if (part == "QUERY") return query;
  if (part == "REF") return fragment;
  if (part == "PROTOCOL") return *protocol;
  if (part == "AUTHORITY") return authority;
  return part == "USERINFO" && after_user ? std::optional(user) : std::nullopt;
}

std::optional<Text> UrlParameter(Text url, Text part, Text key) {
  for (std::optional<Text> rest = part == "QUERY" ? UrlPart(url, part) : std::nullopt; rest;) {
    Text pair = *rest;
    rest = CutAt('&', pair);
    if (const std::optional<Text> value = CutAt('=', pair); value && pair == key) return value;
  }
  return std::nullopt;
}

}  // namespace

void AddEncodingFunctions(FunctionTable& table) {
  AddScalar(table, "bin", [](ByteBuffer& out, int64_t x) { AppendInBase(x, 2, out); });
  AddScalar(table, "hex", [](ByteBuffer& out, int64_t x) { AppendInBase(x, 16, out); });
  AddScalar(table, "unhex", [](ByteBuffer& out, Text s) { return Unhex(out, s); }).result = kBytes;
  for (const Type::Kind kind : {kString, kBytes}) {
    AddScalar(table, "hex", [](ByteBuffer& out, Text s) {
      AppendHex(s, kUpperHex, out);
    }).parameters = {kind};
    AddFunction(table, "to_base64", {kind}, kString, ToBase64);
    AddFunction(table, "from_base64", {kind}, kString, FromBase64);
    for (const Text name : {"md5", "sha1", "sha224", "sha256", "sha384", "sha512"}) {
      AddFunction(table, name, {kind}, kString, Hash);
    }
    AddFunction(table, "sha2", {kind, kInt}, kString, Hash).check = CheckInteger<CheckSha2Bits, 1>;
  }
  AddFunction(table, "encode", {kString, kString}, kBytes, EncodeText).check =
      CheckCompiles<NamedEncoding, 1>;
  AddFunction(table, "decode", {kBytes, kString}, kString, DecodeBytes).check =
      CheckCompiles<NamedEncoding, 1>;
  AddScalar(table, "ascii",
            [](Text s) -> int32_t { return s.empty() ? 0 : static_cast<int8_t>(s[0]); });
  AddScalar(table, "chr", [](ByteBuffer& out, int64_t code) {
    if (code >= 0) utf8::AppendCode(code & 0xff, out);
  });
  AddScalar(table, "hash_code", [](Text s) { return HashCode(s); });
  AddScalar(table, "hash_code", [](int32_t x) { return x; });
  AddScalar(table, "hash_code", [](int64_t x) { return static_cast<int32_t>(x ^ x >> 32); });
  AddFunction(table, "uuid", {}, kString, RandomUuids).deterministic = false;
  AddScalar(table, "url_encode", [](ByteBuffer& out, Text s) { EncodeUrl(out, s); });
  AddFunction(table, "url_decode", {kString}, kString, DecodeUrls);
  AddScalar(table, "parse_url", [](Text url, Text part) { return UrlPart(url, part); });
  AddScalar(table, "parse_url",
            [](Text url, Text part, Text key) { return UrlParameter(url, part, key); });
}

}  // namespace weir::expr
