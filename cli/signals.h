// Stopping cleanly on SIGINT and SIGTERM.
#pragma once

namespace weir::cli {

// From now on the first such signal is only noted. A second one ends the process at once.
void CatchStopSignals();

bool StopWasSignalled();
void WaitForStopSignal();

}  // namespace weir::cli
