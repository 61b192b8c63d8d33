"""Generated input. Each is a folder in the cache, which all checkouts share and any may delete."""

import contextlib
import json
import random
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from kit import BENCH, BUILT, CACHE, build, fingerprint, say

FULL_VIEWS = 20_000_000


def cached(name: str, fill: Callable[[Path], object]) -> Path:
    """The folder of that name. If it is not there, `fill` writes its files first."""
    folder = CACHE / "bench" / name
    if not folder.is_dir():
        say(f"Making {folder}")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as staging:
            partial = Path(staging, folder.name)
            partial.mkdir()
            fill(partial)
            with contextlib.suppress(OSError):  # Another run may have got there first.
                partial.rename(folder)
    return folder


def views(
    rows: float, pages: int = 10_000, users: int = 1_000_000, hot_percent: int = 0, files: int = 1
) -> Path:
    """Holds views.jsonl: a file, or a folder of `files` that take the rows in turn."""
    shape = [str(number) for number in (max(round(rows), 1), pages, users, 10_000)]
    shape += [str(hot_percent)] if hot_percent else []

    def fill(folder: Path) -> None:
        build("make-views")
        whole = folder / "whole"
        with whole.open("w") as file:
            subprocess.run([BUILT / "make-views", *shape], stdout=file, check=True)
        if files == 1:
            whole.rename(folder / "views.jsonl")
            return
        (folder / "views.jsonl").mkdir()
        split = ["split", f"--number=r/{files}", "whole", "views.jsonl/"]
        subprocess.run(split, cwd=folder, check=True)
        whole.unlink()

    return cached("-".join(["views", *shape]) + (f"-in-{files}" if files > 1 else ""), fill)


def orders(events: float) -> Path:
    """Holds orders.jsonl: Debezium's events, five for each key, with whole before images."""
    count = max(round(events), 5)

    def fill(folder: Path) -> None:
        chance = random.Random(1)
        rows: dict[int, dict[str, object] | None] = {}
        with (folder / "orders.jsonl").open("w") as file:
            for number in range(count):
                key, cents = chance.randrange(count // 5), chance.randrange(10_000)
                before = rows.get(key)
                after = {"id": key, "shop": f"shop {chance.randrange(1000)}", "amount": cents % 97}
                after |= {"price": cents / 100, "note": f"delivery {number}"}
                rows[key] = None if before and chance.random() < 0.15 else after
                op = "c" if not before else "u" if rows[key] else "d"
                event = {"before": before, "after": rows[key], "op": op}
                print(json.dumps(event, separators=(",", ":")), file=file)

    return cached(f"orders-{count}", fill)


def nexmark(events: float) -> Path:
    """Holds person.jsonl, auction.jsonl and bid.jsonl."""
    count = str(max(round(events), 1))

    def fill(folder: Path) -> None:
        build("make-nexmark")
        subprocess.run([BUILT / "make-nexmark", folder, count], check=True)

    version = fingerprint((BENCH / "nexmark" / "make_nexmark.cc").read_text())
    return cached(f"nexmark-{count}-{version}", fill)


def warm(folder: Path) -> None:
    """Brings the files into the page cache, so that whoever runs first does not pay for it."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    subprocess.run(["cat", "/dev/null", *files], stdout=subprocess.DEVNULL, check=True)
