#include "jobmanager/store/sealed_file.h"

#include <xxhash.h>

#include "common/base/bytes.h"

namespace weir::jobmanager {
namespace {

constexpr uint32_t kFormatVersion = 2;

uint64_t Checksum(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace

std::string Seal(std::string_view magic, const google::protobuf::MessageLite& message) {
  ByteBuffer out;
  out.Append(magic);
  out.AppendFixed(kFormatVersion);
  out.Append(message.SerializeAsString());
  out.AppendFixed(Checksum(out.view()));
  return std::string(out.view());
}

absl::Status Unseal(std::string_view magic, std::string_view bytes, std::string_view url,
                    google::protobuf::MessageLite& message) {
  if (bytes.size() < magic.size() + sizeof(uint32_t) + sizeof(uint64_t)) {
    return Damaged("{} is damaged: it has been cut short", url);
  }
  const std::string_view sealed = bytes.substr(0, bytes.size() - sizeof(uint64_t));
  ByteReader in(sealed);
  if (in.Read(magic.size()) != magic) {
    return Damaged("{} is damaged, or is another kind of file: it does not begin with {}", url,
                   magic);
  }
  if (ByteReader(bytes.substr(sealed.size())).ReadFixed<uint64_t>() != Checksum(sealed)) {
    return Damaged("{} is damaged: its checksum does not match", url);
  }
  if (const auto version = in.ReadFixed<uint32_t>(); version > kFormatVersion) {
    return Unmet(
        "{} has format version {}, and this release of Weir reads up to version {}; use the later "
        "release that wrote it",
        url, version, kFormatVersion);
  }
  if (!message.ParseFromArray(in.rest().data(), static_cast<int>(in.rest().size()))) {
    return Damaged("{} is damaged: its contents cannot be decoded", url);
  }
  return absl::OkStatus();
}

}  // namespace weir::jobmanager
