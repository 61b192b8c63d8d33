"""Reads the manual's Markdown: its examples, its links and its headings."""

import re
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT

README = ROOT / "README.md"
PAGES = [
    README,
    *sorted(ROOT.glob("docs/*.md")),
    ROOT / "examples/README.md",
    ROOT / "CHANGELOG.md",
]

BLOCK = re.compile(
    r"(?:^<!-- (?P<mark>only checked|not checked): .+ -->\n)?"
    r"^```(?P<language>\w*)\n(?P<text>(?s:.*?))^```$",
    re.MULTILINE,
)
COMMENT = re.compile(r"(^| +)# .*", re.MULTILINE)


@dataclass(frozen=True)
class Example:
    page: Path
    line: int
    language: str
    text: str
    mark: str | None

    @property
    def file(self) -> str | None:
        """What its first line calls it, in a comment or as a job's `name`."""
        if job := re.match(r"name: ([\w-]+)\n", self.text):
            return f"{job[1]}.yaml"
        named = re.match(r"(?:#|//|--) (\w[\w-]*\.\w+)\n", self.text)
        return named[1] if named else None

    def __str__(self) -> str:
        return f"{self.page.relative_to(ROOT)}:{self.line}"


def examples_of(page: Path) -> list[Example]:
    """The fenced blocks that name a language. The others are diagrams, and what Weir prints."""
    text = page.read_text()
    return [
        Example(page, text.count("\n", 0, block.start("text")), **block.groupdict())
        for block in BLOCK.finditer(text)
        if block["language"]
    ]


def shell_lines_of(page: Path) -> list[str]:
    """The commands of its shell examples, each on one line and without its comment."""
    scripts = "".join(example.text for example in examples_of(page) if example.language == "sh")
    return COMMENT.sub("", scripts).replace("\\\n", "").splitlines()


def prose_of(page: Path) -> str:
    return BLOCK.sub("", page.read_text())


def code_spans_of(page: Path) -> list[str]:
    return [span for _, span in re.findall(r"(`+)(.+?)\1", prose_of(page), re.DOTALL)]


def links_of(page: Path) -> list[str]:
    """The targets of its relative links."""
    without_code = re.sub(r"(`+).+?\1", "", prose_of(page), flags=re.DOTALL)
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", without_code) if "://" not in link]


def anchors_of(page: Path) -> set[str]:
    """As GitHub makes them of headings."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
