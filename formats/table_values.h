#pragma once

#include <functional>
#include <string>
#include <string_view>

#include <absl/time/time.h>

#include "common/base/status.h"
#include "common/data/column.h"
#include "proto/connector.pb.h"

namespace weir::formats {

// Turns the values of a SQL table into their column's type. A failure appends nothing. Where the
// format ignores parse errors, a null is appended instead of failing.
class TableValues {
 public:
  // Is told of each error that is ignored.
  using OnIgnored = std::function<void(const absl::Status&)>;

  // `zone` is the session's: see FitTimestamp.
  TableValues(const proto::Format& format, absl::TimeZone zone, OnIgnored on_ignored = nullptr);

  // A CSV field, a JSON string, or JSON's true or false.
  absl::Status AppendText(std::string_view text, Column& out) const;

  // A number in JSON.
  absl::Status AppendNumber(std::string_view number, Column& out) const;

  // The text of an array, a row or an object, which the column's type has no place for.
  absl::Status AppendStructure(std::string_view text, Column& out) const;

  bool requires_fields() const { return requires_fields_; }

 private:
  absl::Status FitText(std::string_view text, Column& out) const;
  absl::Status FitNumeral(std::string_view text, Column& out) const;
  absl::Status FitDateTime(std::string_view text, Column& out) const;
  absl::Status FitTimeCount(std::string_view number, Column& out) const;

  // What becomes of `text`, which has failed with `error`.
  [[gnu::noinline]] absl::Status Excuse(absl::Status error, std::string_view text,
                                        Column& out) const;

  absl::TimeZone zone_;
  OnIgnored on_ignored_;
  bool csv_;
  bool debezium_;
  bool ignores_errors_;
  bool requires_fields_;
};

}  // namespace weir::formats
