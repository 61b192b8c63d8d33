#include "formats/format.h"
#include "formats/raw/raw.h"

namespace weir::formats {
namespace {

constexpr OptionKey kRawOptions[] = {{"endianness", "endianness"}, {"charset"}};

class RawFormat final : public Format {
 public:
  RawFormat() : Format({.name = "raw", .options = kRawOptions, .single_column = true}) {}

  void Plan(const FormatUse& use, proto::Format& spec) const override {
    spec.mutable_table()->set_little_endian(
        use.options["endianness"].Choice(
            {{"big-endian", "big_endian"}, {"little-endian", "little_endian"}}) == 1);
    const Setting charset = use.options["charset"];
    if (charset && !charset.Is("utf-8") && !charset.Is("utf8")) {
      charset.Refuse("the charset {} is not supported: raw text is UTF-8", Quoted(charset.Text()));
    }
  }

  bool CanHold(const Type& type) const override { return SuitsRaw(type); }
};

}  // namespace

void RegisterRaw(FormatList& formats) { formats.push_back(std::make_unique<RawFormat>()); }

}  // namespace weir::formats
