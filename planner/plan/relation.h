// The plan of a query: a graph of relations, each computed from its inputs. Relations never change
// once made, so a view that is read twice is one relation with two readers.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "planner/plan/calls.h"
#include "planner/plan/expressions.h"

namespace weir::planner {

struct Relation;
using RelationPtr = const Relation*;  // The job's PlanContext owns all relations.

// The arguments of TUMBLE, HOP, CUMULATE or SESSION.
struct WindowShape {
  proto::Window::Shape shape = proto::Window::SLIDING;
  int64_t size_ms = 0;  // Or a session's gap.
  int64_t slide_ms = 0;
  int64_t offset_ms = 0;
  std::string timezone;          // The session time zone, for windows over a TIMESTAMP_LTZ.
  bool processing_time = false;  // Set by the optimizer.

  friend bool operator==(const WindowShape&, const WindowShape&) = default;
};

// The window of OVER (...).
struct Frame {
  Expressions partition;
  Expressions order;
  std::vector<proto::SortKey> directions;  // Parallel to `order`.
  bool range = true;
  std::optional<int64_t> preceding;
  bool is_limit = false;  // It stands for ORDER BY ... LIMIT, where no row is dropped as late.
};

// A column of a relation.
struct Attribute {
  enum class Time { kNone, kEvent, kProcessing };   // Whether it is a time attribute.
  enum class Bound { kNone, kStart, kEnd, kTime };  // window_start, window_end, window_time.

  std::string name;
  Type type;
  Time time = Time::kNone;
  Bound bound = Bound::kNone;
  WindowShape window;  // Only with a `bound`.
};

// Where a relation was written, and the settings in force there.
struct Provenance {
  Session session;
  std::string owner;  // The table, view or INSERT. Nodes and their state are named after it.
  size_t place = 0;   // Where errors point.
  int64_t ttl_ms = 0;
  bool mini_batch = false;
};

struct Relation {
  // Where rows come from.

  struct Scan {
    // Makes the source node, given the indexes of the required columns in ascending order.
    std::function<proto::Node(const std::vector<int>& wanted)> plan;
    ColumnSet always;  // Columns that the source itself needs, such as the event time.
  };
  // A source, operator or side output of a job file, which is in the job graph already.
  struct ExistingNode {
    proto::Input input;
  };
  // TABLE.bad: the rows that its input, a Scan, could not read.
  struct BadRows {};
  // NAME.late: the rows that were too late for the window aggregations over a table or view.
  struct LateRows {
    std::string table;
  };

  // Logical operations. None of them is left after the optimizer.

  struct Project {
    Expressions select;
  };
  struct Filter {
    Expressions conditions;
  };
  struct Join {
    proto::Join::Type type = proto::Join::INNER;
    Expressions conditions;                  // Over the left columns, then the right ones.
    std::optional<proto::Expression> as_of;  // FOR SYSTEM_TIME AS OF.
    std::optional<int64_t> right_ttl_ms;     // If it differs from the provenance's TTL.
    bool joins_subquery = false;             // The right side is a subquery in an expression.
  };
  // The right input of a temporal join: a table or view that is read as versions of its rows.
  struct VersionedTable {};
  // A window table function: the input's columns, then window_start, window_end and window_time.
  struct Windows {
    int time_column = 0;
    WindowShape shape;
    Expressions partition;
    std::string table;  // The input's name, if it is a table or view.
  };
  // GROUP BY: the keys, then the aggregates.
  struct Aggregate {
    Expressions keys;
    Aggregates aggregates;
    int64_t ttl_ms = 0;
    std::optional<size_t> group_window_place;  // Set for GROUP BY TUMBLE(...) and the like.
    // Set by FuseWindowAggregation. It then also groups by these windows, and their three columns
    // follow the aggregates. Its input ends with the `window_input_width` columns of their input.
    std::optional<Windows> windows;
    int window_input_width = 0;
  };
  // The input's columns, then the aggregates. With no aggregates it is ORDER BY a time attribute.
  struct Over {
    Frame frame;
    Aggregates aggregates;
  };
  // The input's columns, then ROW_NUMBER(). Filter pushdown sets `last` if it finds an upper bound.
  struct RowNumber {
    Frame frame;
    int64_t first = 1;
    std::optional<int64_t> last;
  };

  // Operations that the physical planner turns into nodes, as it does Calculation.

  struct Union {};
  // A node of the job graph other than a source, Calc or sink. Its columns are the keys of an
  // aggregation, or else the columns of its inputs, and then the columns that it adds.
  struct Operator {
    // In expressions over one input.
    struct Side {
      Expressions keys;
      std::optional<proto::Expression> time;
    };

    bool aggregates() const { return spec.has_window() || spec.has_group_aggregate(); }

    proto::Node spec;  // Its expressions are over the columns of all inputs.
    std::vector<Side> sides;
    std::string timezone;  // If set, `time` is local to this zone, and watermarks are converted.
    Expressions order;     // Parallel to spec.rank().order().
    // For a window directly over a table: the table's name, and its first column in the input.
    std::string table;
    int table_columns = 0;
    bool joins_subquery = false;  // As in Join.
    // Set for a table's Normalize that stores all columns, so that its state does not depend on the
    // queries. It holds the columns that a retraction does not repeat, such as metadata.
    std::optional<ColumnSet> unrepeated;
  };
  // Its input is computed once for all its readers, and their projections are not merged into it.
  struct Shared {};
  // An error, but only if the job has to compute this relation.
  struct Unsupported {
    std::string message;
  };
  // The root of a plan: a sink, or the Calc that ends a job file's `sql` operator.
  struct Output {
    enum class Accepts { kInserts, kUpserts, kChangesByKey, kChanges };

    proto::Node node;  // Without its inputs and schema.
    Accepts accepts = Accepts::kChanges;
    ColumnSet key;         // The primary key.
    Expressions not_null;  // Conditions that enforce NOT NULL.
    bool drops_nulls = false;
    bool always_materialize = false;
    bool has_own_parallelism = false;
    std::optional<ColumnSet> hash_by;  // Set by the optimizer.
  };

  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&operation);
  }
  bool is_project_or_filter() const { return as<Project>() != nullptr || as<Filter>() != nullptr; }
  bool is_updating() const { return !updated_by.empty(); }
  int width() const { return static_cast<int>(columns.size()); }
  proto::Expression column(int index) const;
  Expressions all_columns() const;
  std::vector<std::string> names() const;
  Schema schema() const;

  // The column that would hold `value`, an expression over this relation.
  Attribute Describe(const proto::Expression& value, std::string name = "") const;

  std::variant<Scan, ExistingNode, BadRows, LateRows, Project, Filter, Join, VersionedTable,
               Windows, Aggregate, Over, RowNumber, Calculation, Union, Operator, Shared,
               Unsupported, Output>
      operation;
  std::vector<RelationPtr> inputs;
  std::vector<Attribute> columns;

  // Streaming properties, like `time` and `bound` of the columns. They depend on the operators that
  // the optimizer chooses, so the binder must not read them.
  //
  // Empty for an append-only relation. Otherwise the cause of its updates, such as "a Top-N".
  std::string updated_by;
  std::optional<ColumnSet> key;  // A unique key.
  // Each UPDATE_BEFORE is directly followed by the UPDATE_AFTER of its key. Dropping the former
  // then gives an upsert stream.
  bool paired_updates = false;
  // It feeds the versioned side of a temporal join, which reads only the key of a retraction.
  bool gives_versions = false;

  Provenance provenance;
  int depth = 0;  // The longest path to a source.
};

// `root` and the relations that it reads, each after its inputs. It leaves out those for which
// `visit` returns false, along with their inputs. It does not recurse, as plans can be very deep.
std::vector<RelationPtr> InputsFirst(RelationPtr root,
                                     const std::function<bool(RelationPtr)>& visit);

}  // namespace weir::planner
