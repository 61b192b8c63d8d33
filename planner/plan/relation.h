// The logical plan of SQL: typed relations, each computed from others. They never change once made,
// so a view that is read twice is one relation with two readers. algebra.h makes them, and
// lowering.h turns them into the nodes of a job.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "planner/plan/expressions.h"

namespace weir::planner {

struct Relation;
using RelationPtr = std::shared_ptr<const Relation>;

// How a window function cuts time.
struct WindowShape {
  proto::Window::Shape shape = proto::Window::SLIDING;
  int64_t size_ms = 0;  // Or a session's gap.
  int64_t slide_ms = 0;
  int64_t offset_ms = 0;
  bool by_clock = false;
  std::string timezone;  // Whose wall clock the bounds are on, if the times are instants.

  friend bool operator==(const WindowShape&, const WindowShape&) = default;
};

// A column, and what the planner knows about its values.
struct Attribute {
  enum class Time { kNone, kEvent, kProcessing };   // Watermarks speak of a kEvent column.
  enum class Bound { kNone, kStart, kEnd, kLast };  // window_start, window_end, window_time.

  std::string name;
  Type type;
  Time time = Time::kNone;
  Bound bound = Bound::kNone;
  WindowShape window;  // That it is a bound of.
};

struct Relation {
  // A source. `plan` makes its node, given the columns that are needed, which ascend.
  struct Scan {
    std::function<proto::Node(const std::vector<int>& wanted)> plan;
    // The column that it takes its event time from, and those that this is computed from.
    ColumnSet always;
  };

  // A source, operator or side output of a job file, which is in the graph already.
  struct Given {
    proto::Input input;
  };

  // The rows that the one input, a Scan, could not read.
  struct BadRows {};

  // The rows of a table or view that came too late for the window aggregations over it.
  struct LateRows {
    std::string table;
  };

  struct Union {};

  // A node of any other kind. Its columns are the keys of an aggregation, or else those of its
  // inputs; then those that the node adds.
  struct Step {
    // How one input is fed, in expressions over that input.
    struct Side {
      Expressions keys;
      std::optional<proto::Expression> time;
    };

    bool aggregates() const { return spec.has_window() || spec.has_group_aggregate(); }

    proto::Node spec;  // Its expressions are over the columns of all inputs.
    std::vector<Side> sides;
    std::string timezone;    // If set, `time` is on this zone's wall clock, and watermarks are not.
    Expressions order;       // Parallel to spec.rank().order().
    Expressions conditions;  // All those of a join, from which its keys and mode follow.
    // For a window straight over a table: its name, and where its columns begin in the input.
    std::string table;
    int table_columns = 0;
    // Of a join: its right side is a subquery within an expression.
    bool joins_subquery = false;
    // Of a table's Normalize that keeps all columns, so that its state does not depend on the
    // queries: those that a retraction does not repeat.
    std::optional<ColumnSet> unrepeated;
  };

  // These two only remember what their one input means, for the sake of what may be put on top.
  // The rows of `rows`, each with window_start, window_end and window_time.
  struct Windows {
    RelationPtr rows;
    int time_column = 0;
    WindowShape shape;
    Expressions partition;
    std::string table;
  };
  // The rows of `rows`, each with its ROW_NUMBER.
  struct Numbered {
    RelationPtr rows;
    Expressions partition;
    Expressions order;
    std::vector<proto::SortKey> directions;
    bool limit = false;
  };

  // What is a mistake only if it has to be computed.
  struct Refusal {
    std::string message;
  };

  using Operation = std::variant<Scan, Given, BadRows, LateRows, Calculation, Union, Step, Windows,
                                 Numbered, Refusal>;

  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&operation);
  }
  int width() const { return static_cast<int>(columns.size()); }
  proto::Expression column(int index) const;
  Expressions all_columns() const;
  Schema schema() const;

  // What is known of `value`, an expression over this relation.
  Attribute Describe(const proto::Expression& value, std::string name = "") const;

  // The literal that a column is selected as, if it is. `index` may be beyond the columns.
  std::optional<proto::Expression> ConstantIn(int index) const;

  Operation operation;
  std::vector<RelationPtr> inputs;
  std::vector<Attribute> columns;

  // Empty if rows are only ever inserted. Otherwise what first makes updates, as in "GROUP BY".
  std::string updated_by;
  // Columns that no two rows share. With `paired`, a kUpdateBefore is always followed by the
  // kUpdateAfter of its key, so that the stream is one of upserts without it.
  std::optional<ColumnSet> key;
  bool paired = false;
  bool gives_versions = false;  // To a temporal join, which reads only the key of a retraction.

  // The table, view or INSERT that it was written in, which its state is named after.
  std::string owner;
  size_t place = 0;
  int64_t ttl_ms = 0;  // As it was set there.
  int depth = 0;
};

}  // namespace weir::planner
