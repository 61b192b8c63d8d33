// Decides from a request's headers alone whether it may be served.
//
// A browser sends requests wherever a page tells it to, loopback included, so a port without a
// token is not safe merely because only this machine can reach it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/net/http_route.h"
#include "common/net/security.h"

namespace weir {

// The error reply for `call`, if it must be refused. Without a token, the Host header must be an IP
// address, localhost, or one of `host_names`.
std::optional<HttpReply> GuardCall(const HttpCall& call, const Security& security,
                                   const std::vector<std::string>& host_names);

// Headers for every reply, which stop a browser from running foreign scripts or framing the page.
const HttpHeaders& ProtectiveHeaders();

}  // namespace weir
