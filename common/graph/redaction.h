// Keeps the secrets that a job spells out from those who are shown the job, and out of its
// checkpoints. Each becomes "***". A ${secret:NAME} gives nothing away, and stays.
#pragma once

#include <string>
#include <string_view>

#include "proto/graph.pb.h"

namespace weir {

// Whether a setting of this name holds a secret: sasl.password, ssl.key.pem, sasl.jaas.config.
bool IsSecretName(std::string_view name);

// `text`, which may be a URL, a message or a whole job file, without the credentials in its URLs
// and the values that follow a secret's name and a colon or an equals sign. Lines keep their
// number.
std::string RedactedText(std::string_view text);

// A copy to show, and never to run.
proto::JobGraph Redacted(proto::JobGraph graph);

// A copy for a checkpoint or a savepoint, which people copy and pass on. It serves to match and to
// inspect state, and never to run. Unlike in Redacted, names, paths, expressions and signatures
// stay exact: only the clients' properties are dropped, and the secrets among plug-ins' options.
proto::JobGraph WithoutCredentials(proto::JobGraph graph);

}  // namespace weir
