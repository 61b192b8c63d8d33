// State signatures in words, for messages. No decision depends on this text.
#pragma once

#include <string>

#include "proto/state_signature.pb.h"

namespace weir::jobmanager {

// "sum(price) of double".
std::string DescribeAggregate(const proto::StateSignature::Aggregate& aggregate);

// The parts of `signature` that `other` does not have: "size 5m; key (page string)".
std::string DescribeDifference(const proto::StateSignature& signature,
                               const proto::StateSignature& other);

}  // namespace weir::jobmanager
