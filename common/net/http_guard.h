// Decides by a request's head alone whether it may be served.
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

// The refusal that `call` gets, if any. Without a token, the server must have been addressed by an
// IP address, as localhost, or by one of `host_names`.
std::optional<HttpReply> GuardCall(const HttpCall& call, const Security& security,
                                   const std::vector<std::string>& host_names);

// What every reply carries, so that a browser neither runs nor frames anything foreign.
const HttpHeaders& ProtectiveHeaders();

}  // namespace weir
