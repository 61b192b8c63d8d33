"""Edits working scripts at random. The planner must not crash, and what it accepts must run.

The inputs are empty, so that no row can be the cause of a failure.
"""

import re
import subprocess
import tempfile
from pathlib import Path
from random import Random

from differential.trial import Outcome, Trial
from harness.weir import BINARY, ROOT

SCRIPTS_PER_SEED = 10
TOKEN = re.compile(r"--[^\n]*|'(?:[^']|'')*'|`[^`]*`|[\w.$]+|[<>=!|]+|\S")
QUERY = re.compile(r"\bSELECT\b[^;]*")
WORDS = ["=", "<", "*", "NULL", "0", "-1", "6", "DISTINCT", "LEFT", "FULL", "NOT", "OR"]
WORDS += ["MIN_BY", "MAX", "COUNT", "LISTAGG", "NOW()", "RAND()"]


def conformance_scripts() -> list[str]:
    """Those that read only files."""
    cases = sorted((ROOT / "tests" / "conformance").rglob("*.txtar"))
    found = (re.search(r"-- job\.sql --\n(.*?)\n-- \S+ --\n", c.read_text(), re.S) for c in cases)
    return [
        each[1]
        for each in found
        if each and not re.search("datagen|kafka|VALUES|PARTITIONED", each[1])
    ]


def parenthesized(tokens: list[str]) -> list[slice]:
    """Each pair of parentheses, with the name before it if that is a function's."""
    starts, spans = [], []
    for index, token in enumerate(tokens):
        if token == "(":
            starts.append(index)
        elif token == ")" and starts:
            start = starts.pop()
            is_call = (
                start > 0 and tokens[start + 1] != "SELECT" and tokens[start - 1].isidentifier()
            )
            spans.append(slice(start - is_call, index + 1))
    return spans


def mutated(query: str, random: Random) -> str:
    tokens = [token for token in TOKEN.findall(query) if not token.startswith("--")]
    for _ in range(random.choice([1, 1, 2, 3])):
        names = [i for i, token in enumerate(tokens) if re.fullmatch(r"[a-z\d][\w.]*", token)]
        spans = parenthesized(tokens) + [slice(index, index + 1) for index in names]
        chance, target = random.random(), random.randrange(len(tokens))
        if chance < 0.6 and spans:
            tokens[random.choice(spans)] = tokens[random.choice(spans)]
        elif chance < 0.8:
            alike = [each for each in WORDS + tokens if each.isupper() == tokens[target].isupper()]
            tokens[target] = random.choice(alike)
        elif spans:
            tokens[random.choice(spans)] = [random.choice(WORDS)]
    return " ".join(tokens)


def try_script(script: str, outcome: Outcome) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "job.sql").write_text(script)
        for name in re.findall(r"'path' = '(?!out/)([\w.-]+)'", script):
            (folder / name).touch()
        for command, allowed in (("check", (0, 2)), ("run", (0,))):
            run = subprocess.run(
                [BINARY, command, "job.sql"], cwd=folder, capture_output=True, timeout=60
            )
            if run.returncode not in allowed:
                said = run.stderr.decode(errors="replace")[-400:]
                outcome.faults.append(f"{script}\n  {command} exits with {run.returncode}: {said}")
            if run.returncode != 0:
                break
        outcome.tally["accepted" if command == "run" else "refused"] += 1


def try_mutations(seed: int, scripts: list[str]) -> Outcome:
    trial = Trial(seed)
    script = trial.script(trial.queries()[-1:]) if seed % 2 else trial.random.choice(scripts)
    queries = list(QUERY.finditer(script))
    for _ in range(SCRIPTS_PER_SEED if queries else 0):
        query = trial.random.choice(queries)
        edited = script[: query.start()] + mutated(query[0], trial.random) + script[query.end() :]
        try_script(edited, trial.outcome)
    return trial.outcome
