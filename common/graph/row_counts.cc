#include "common/graph/row_counts.h"

#include "common/time/clock.h"

namespace weir {

void AddCounts(const proto::RowCounts& counts, proto::RowCounts& total) {
  total.set_read(SaturatingAdd(total.read(), counts.read()));
  total.set_written(SaturatingAdd(total.written(), counts.written()));
  total.set_late(SaturatingAdd(total.late(), counts.late()));
  total.set_bad(SaturatingAdd(total.bad(), counts.bad()));
  total.set_ahead(SaturatingAdd(total.ahead(), counts.ahead()));
  total.set_tombstones(SaturatingAdd(total.tombstones(), counts.tombstones()));
  total.set_missing(SaturatingAdd(total.missing(), counts.missing()));
  total.set_unmatched(SaturatingAdd(total.unmatched(), counts.unmatched()));
  total.set_future(SaturatingAdd(total.future(), counts.future()));
  total.set_nulled(SaturatingAdd(total.nulled(), counts.nulled()));
}

}  // namespace weir
