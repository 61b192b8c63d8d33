// A job is written either as a YAML job file or as a SQL script. Messages have to name a setting in
// the language that the user wrote.
#pragma once

#include <string>
#include <string_view>

namespace weir {

// In a job file `timestamp` is an instant and 1.5 is a double. docs/expressions.md lists the few
// other differences between their expressions.
enum class Language { kJobFile, kScript };

// A key or a keyword in both languages, such as 'earliest-offset' and `earliest`.
struct Spelling {
  // NOLINTNEXTLINE(google-explicit-constructor): most keywords are the same in both.
  constexpr Spelling(const char* both) : sql(both), job_file(both) {}
  constexpr explicit Spelling(std::string_view both) : sql(both), job_file(both) {}
  constexpr Spelling(std::string_view in_sql, std::string_view in_job_file)
      : sql(in_sql), job_file(in_job_file) {}

  std::string_view In(Language language) const {
    return language == Language::kScript ? sql : job_file;
  }

  // For a message: 'key' in a script, and `key` in a job file.
  std::string Quoted(Language language) const {
    const char quote = language == Language::kScript ? '\'' : '`';
    return quote + std::string(In(language)) + quote;
  }

  std::string_view sql;       // Empty if a script cannot say it.
  std::string_view job_file;  // Empty if a job file cannot say it.
};

}  // namespace weir
