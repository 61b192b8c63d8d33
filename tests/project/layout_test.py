"""Rules about the source tree that no compiler checks."""

import re
from collections import defaultdict
from pathlib import Path

from harness import ROOT

MAY_INCLUDE = {
    "sdk": {"weir"},  # Its own headers, as users spell them.
    "common": set(),
    "expr": {"common"},
    "formats": {"common", "expr"},
    "connectors": {"common", "expr", "formats"},
    "planner": {"common", "connectors", "expr", "formats"},
    "jobmanager": {"common", "connectors", "expr", "formats"},
    "state": {"common"},
    "operators": {"common", "connectors", "expr", "formats", "sdk", "state"},
    "taskmanager": {"common", "connectors", "expr", "formats", "operators", "state"},
    "cli": {"common", "connectors", "expr", "formats", "planner", "jobmanager", "state", "operators", "taskmanager"},
}


def sources(*patterns: str) -> list[Path]:
    return [
        path.relative_to(ROOT)
        for folder in MAY_INCLUDE
        for pattern in patterns
        for path in (ROOT / folder).rglob(pattern)
    ]


def test_includes_go_one_way() -> None:
    strays = [
        f"{path} includes {folder}/"
        for path in sources("*.h", "*.cc")
        for folder in re.findall(r'^#include "(\w+)/', (ROOT / path).read_text(), re.MULTILINE)
        if folder not in {"proto", path.parts[0], *MAY_INCLUDE[path.parts[0]]}
    ]
    assert not strays


def test_no_two_headers_define_one_name() -> None:
    """All folders share a namespace, and the linker merges two inline classes without a word."""
    definition = re.compile(r"^(?:class|struct|enum class) (\w+)(?: final)? [:{]", re.MULTILINE)
    places = defaultdict(list)
    for path in sources("*.h"):
        text = (ROOT / path).read_text()
        namespace = re.findall(r"^namespace (weir[\w:]*) \{", text, re.MULTILINE)[:1]
        for name in definition.findall(text):
            places["::".join([*namespace, name])].append(str(path))
    assert len(places) > 100
    assert not {name: paths for name, paths in places.items() if len(paths) > 1}
