"""The command line, as `--help` describes it."""

import re
import subprocess

from harness.weir import BINARY


def flags_in(text: str) -> list[str]:
    return re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", text)


def flags_by_command() -> dict[str, set[str]]:
    def help_of(*command: str) -> str:
        return subprocess.check_output([BINARY, *command, "--help"], text=True)

    return {
        command: set(flags_in(" ".join(re.findall(r"^  (-\S+)", help_of(command), re.MULTILINE))))
        for command in re.findall(r"^  ([a-z]+)  ", help_of(), re.MULTILINE)
    }
