#include "formats/lenient_options.h"

namespace weir::formats {

void ReadLenientOptions(const Options& given, proto::Format& spec) {
  static constexpr OptionKey kOptions[] = {
      {"", "decimal", OptionKey::kSource},
      {"", "date_order", OptionKey::kSource},
  };
  if (spec.has_table()) return;
  const Options options = given.With(kOptions);
  if (const Setting decimal = options["decimal"]) {
    spec.set_decimal(decimal.Text());
    if (!decimal.Is(".") && !decimal.Is(",")) decimal.Refuse("`decimal` is '.' or ','");
  }
  if (const Setting order = options["date_order"]) {
    spec.set_date_order(order.Choice({"day_first", "month_first"}) == 0
                            ? proto::Format::DAY_FIRST
                            : proto::Format::MONTH_FIRST);
  }
}

}  // namespace weir::formats
