// Fits the changes of a query to what its sink accepts.

#include <utility>

#include "connectors/table.h"
#include "planner/optimizer/choose_operators.h"

namespace weir::planner {
namespace {

// Whether one update of the input may reach `rows` as a deletion and an insertion of the same key.
// That happens to a group whose only row is updated.
bool SplitsUpdates(RelationPtr rows) {
  while (rows->is_project_or_filter()) rows = rows->inputs[0];
  const auto* op = rows->as<Relation::Operator>();
  return op != nullptr && op->aggregates() && rows->inputs[0]->is_updating();
}

}  // namespace

RelationPtr ChooseMaterializer(Relation::Output output, RelationPtr input,
                               const PlanBuilder& builder) {
  using Accepts = Relation::Output::Accepts;
  const bool updating = input->is_updating();
  if (updating && output.accepts == Accepts::kInserts) {
    const Language language = builder.session().language;
    builder.Refuse("{} {} takes only inserts, and these rows are updated by {}; give it {}",
                   Spelling("table", "the sink").In(language), Quoted(output.node.name()),
                   input->updated_by, connectors::WaysToWriteUpdates(language));
  }
  const bool is_upserts = input->paired_updates && input->key == output.key && !output.drops_nulls;
  // This filter comes after pushdown, which would make it fail on rows that never reach the sink.
  RelationPtr rows = builder.Filter(input, output.not_null);

  proto::Node node;
  proto::Materialize& spec = *node.mutable_materialize();
  spec.set_ttl_ms(builder.provenance().ttl_ms);
  bool materializes = false;
  if (updating && output.accepts == Accepts::kUpserts) {
    // The sink ignores UPDATE_BEFORE, so no setting can turn off a materializer that is needed.
    spec.set_has_upserts(is_upserts && !output.always_materialize);
    materializes = !spec.has_upserts() || SplitsUpdates(rows);
  } else if (updating && output.accepts == Accepts::kChangesByKey) {
    // A consumer that applies the changes by key must not see a row's deletion after its successor.
    spec.set_retracts(true);
    materializes = !is_upserts;
  }
  if (materializes) {
    rows = AddOperator(KeyedOperatorOver(rows, ColumnsAt(*rows, output.key), node), builder);
  }

  // With round-robin partitioning, the changes of one row could overtake each other.
  if (output.has_own_parallelism && (updating || !output.key.empty())) {
    output.hash_by = output.key;
    for (int column = 0; output.key.empty() && column < rows->width(); ++column) {
      output.hash_by->insert(column);
    }
  }
  return builder.Output(rows, std::move(output));
}

}  // namespace weir::planner
