#pragma once

#include <string>

namespace weir::operators {

// GCC marks the static variables of inline functions and templates as unique, and the loader then
// gives all libraries one copy, however they are loaded. This makes them weak in the bytes of a
// `library`, so that two builds of a plug-in share none. Bytes that are no library stay as they
// are.
void WeakenUniqueSymbols(std::string& library);

}  // namespace weir::operators
