#include "common/graph/row_counts.h"

namespace weir {

void AddCounts(const proto::RowCounts& counts, proto::RowCounts& total) {
  total.set_read(total.read() + counts.read());
  total.set_written(total.written() + counts.written());
  total.set_late(total.late() + counts.late());
  total.set_bad(total.bad() + counts.bad());
  total.set_ahead(total.ahead() + counts.ahead());
  total.set_tombstones(total.tombstones() + counts.tombstones());
  total.set_missing(total.missing() + counts.missing());
}

}  // namespace weir
