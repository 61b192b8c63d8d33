#include "common/base/log.h"

#include <array>
#include <memory>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include "common/base/json.h"
#include "common/base/text.h"

namespace weir::log {
namespace {

bool as_json = false;

spdlog::logger& Logger() {
  // Never destroyed: libraries' threads may log while the process exits.
  static spdlog::logger* const logger = [] {
    auto* made =
        new spdlog::logger("weir", std::make_shared<spdlog::sinks::stderr_color_sink_mt>());
    made->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%-7l%$ %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return *logger;
}

spdlog::level::level_enum ToSpdlog(Level level) {
  constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                  spdlog::level::err};
  return kLevels[static_cast<size_t>(level)];
}

}  // namespace

void SetLevel(Level level) { Logger().set_level(ToSpdlog(level)); }

void UseJson() {
  as_json = true;
  Logger().set_pattern(R"({"time": "%Y-%m-%dT%H:%M:%S.%eZ", "level": "%l", "message": %v})",
                       spdlog::pattern_time_type::utc);
}

bool UsesJson() { return as_json; }

void Write(Level level, fmt::string_view format, fmt::format_args args) {
  if (!Logger().should_log(ToSpdlog(level))) return;
  std::string line = Printable(fmt::vformat(format, args));
  if (as_json) line = JsonValue(line).text();
  Logger().log(ToSpdlog(level), spdlog::string_view_t(line));
}

}  // namespace weir::log
