// Replaces the literal secrets in a job by "***", for display and for checkpoints. A ${secret:NAME}
// reveals nothing, and stays.
#pragma once

#include <string>
#include <string_view>

#include "proto/graph.pb.h"

namespace weir {

// Whether a setting of this name holds a secret: sasl.password, ssl.key.pem, sasl.jaas.config.
bool IsSecretName(std::string_view name);

// Hides the credentials in URLs, and any value that follows a secret's name and a colon or an
// equals sign. `text` may be a URL, a message or a whole job file. Line numbers stay the same.
std::string RedactedText(std::string_view text);

// A copy to show, and never to run.
proto::JobGraph Redacted(proto::JobGraph graph);

// A copy for a checkpoint or a savepoint, which people share. It is used to match and inspect
// state, never to run. Only clients' properties and secret plug-in options are removed. Unlike in
// Redacted, names, paths, expressions and signatures stay exact.
proto::JobGraph WithoutCredentials(proto::JobGraph graph);

}  // namespace weir
