#include "cli/completion.h"

#include <vector>

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "common/base/text.h"

namespace weir::cli {
namespace {

using Flag = Flags::Flag;

// A value's completions follow from its name in the help, such as FILE or text|json.
const std::string& ValueName(const Flag& flag) {
  return flag.value_name.empty() ? flag.names : flag.value_name;
}

bool TakesPath(const Flag& flag) {
  const std::string& name = ValueName(flag);
  return name == "FILE" || name == "DIR" || name == "PATH" || name == "URL" || name == "SAVEPOINT";
}

// The values that the flag allows, separated by spaces, or empty.
std::string Choices(const Flag& flag) {
  const std::string& name = ValueName(flag);
  return name.find('|') == std::string::npos ? "" : absl::StrReplaceAll(name, {{"|", " "}});
}

std::vector<std::string> Names(const Flag& flag) { return absl::StrSplit(flag.names, ','); }

std::string Brief(const Flag& flag) { return flag.help.substr(0, flag.help.find(';')); }

// All three shells read this form alike, as long as the text has no backslash before a quote.
std::string ShellQuoted(const std::string& text) {
  return "'" + absl::StrReplaceAll(text, {{"'", "'\\''"}}) + "'";
}

std::string BashOffer(const Flag& flag) {
  return TakesPath(flag) ? "paths=1" : "words=" + ShellQuoted(Choices(flag));
}

std::string ForBash(std::span<const CommandOutline> commands) {
  std::string names;
  std::string cases;
  for (const CommandOutline& command : commands) {
    names += command.name + " ";
    std::string flag_names;
    std::string positional;
    for (const Flag& flag : command.flags.all()) {
      if (flag.kind == Flag::Kind::kPositional) {
        positional += BashOffer(flag) + "; ";
        continue;
      }
      for (const std::string& name : Names(flag)) {
        flag_names += name + " ";
        if (flag.kind == Flag::Kind::kSwitch) continue;
        cases += fmt::format("    '{} {} '*) {} ;;\n", command.name, name, BashOffer(flag));
      }
    }
    cases += fmt::format("    '{} '*' -'*) words='{}--help' ;;\n", command.name, flag_names);
    if (!positional.empty()) cases += fmt::format("    '{} '*) {};;\n", command.name, positional);
  }
  return fmt::format(R"sh(_weir() {{
  local word=$2 before=$3 words= paths=
  [[ $before == = ]] && before=${{COMP_WORDS[COMP_CWORD - 2]}}
  ((COMP_CWORD == 1)) && words='{}--help --version'
  ((COMP_CWORD > 1)) && case "${{COMP_WORDS[1]}} $before $word" in
{}  esac
  if [[ $paths ]]; then
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -f -- "$word")
  else
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
  fi
}}
complete -F _weir weir
)sh",
                     names, cases);
}

// The arguments of zsh's _arguments.
std::string ZshSpecifications(const Flag& flag) {
  const auto escaped = [](const std::string& text) {
    return absl::StrReplaceAll(text, {{"[", "\\["}, {"]", "\\]"}, {":", "\\:"}});
  };
  const std::string offer = Choices(flag).empty() ? " " : "(" + Choices(flag) + ")";
  const std::string value =
      fmt::format(":{}:{}", escaped(ValueName(flag)), TakesPath(flag) ? "_files" : offer);
  if (flag.kind == Flag::Kind::kPositional) return " \\\n    " + ShellQuoted(value);
  std::string specifications;
  for (const std::string& name : Names(flag)) {
    const std::string tail = flag.kind == Flag::Kind::kSwitch ? "" : value;
    specifications +=
        " \\\n    " + ShellQuoted(fmt::format("*{}[{}]{}", name, escaped(Brief(flag)), tail));
  }
  return specifications;
}

std::string ForZsh(std::span<const CommandOutline> commands) {
  std::string summaries;
  std::string cases;
  for (const CommandOutline& command : commands) {
    summaries += fmt::format("    {}\n", ShellQuoted(command.name + ":" + command.summary));
    cases += fmt::format("  {}) _arguments '--help[Show what the command takes]'", command.name);
    for (const Flag& flag : command.flags.all()) cases += ZshSpecifications(flag);
    cases += " ;;\n";
  }
  return fmt::format(R"sh(#compdef weir
_weir() {{
  local -a subcommands=(
{}  )
  if ((CURRENT == 2)); then
    _describe command subcommands
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
}}
# From a folder of $fpath this file is the function's body. Sourced, it has to register itself.
if [[ $funcstack[1] == _weir ]]; then _weir "$@"; else compdef _weir weir; fi
)sh",
                     summaries, cases);
}

std::string FishOptions(const Flag& flag) {
  std::string options;
  if (flag.kind != Flag::Kind::kPositional) {
    for (const std::string& name : Names(flag)) {
      options += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
    }
    options += " -d " + ShellQuoted(Brief(flag));
  }
  if (flag.kind == Flag::Kind::kOption) options += TakesPath(flag) ? " -r" : " -x";
  if (TakesPath(flag)) options += " -F";
  if (!Choices(flag).empty()) options += " -a " + ShellQuoted(Choices(flag));
  return options;
}

std::string ForFish(std::span<const CommandOutline> commands) {
  std::string script = R"sh(function __weir_command_is
    set -l words (commandline -opc)
    test "$words[2]" = "$argv[1]"
end
complete -c weir -f
)sh";
  for (const CommandOutline& command : commands) {
    script += fmt::format("complete -c weir -n __weir_command_is -a {} -d {}\n", command.name,
                          ShellQuoted(command.summary));
    for (const Flag& flag : command.flags.all()) {
      if (const std::string options = FishOptions(flag); !options.empty()) {
        script +=
            fmt::format("complete -c weir -n '__weir_command_is {}'{}\n", command.name, options);
      }
    }
  }
  return script;
}

}  // namespace

absl::StatusOr<std::string> CompletionScript(const std::string& shell,
                                             std::span<const CommandOutline> commands) {
  if (shell == "bash") return ForBash(commands);
  if (shell == "zsh") return ForZsh(commands);
  if (shell == "fish") return ForFish(commands);
  return Invalid("there is no completion for '{}'; choose from bash, zsh, fish", Excerpt(shell));
}

}  // namespace weir::cli
