"""Metrics as Prometheus reads them, and what the shipped alert rules make of them."""

import functools
import json
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass, field

from harness.web import Web
from harness.weir import ROOT

RULES = ROOT / "deploy" / "alerts.yaml"
STEP_S = 15
STEPS = 80  # Of good times, and then of the trouble.


@functools.cache
def promtool() -> str:
    return subprocess.check_output([ROOT / "scripts" / "promtool"], text=True).strip()


def scrape(web: Web) -> dict[str, float]:
    """Each series and its value, once promtool has found no fault with them."""
    reply = web.call("GET", "/metrics")
    assert reply.status == 200
    subprocess.run([promtool(), "check", "metrics"], input=reply.text, text=True, check=True)
    lines = [line.rsplit(" ", 1) for line in reply.text.splitlines() if line[0] != "#"]
    series = {name: float(value) for name, value in lines}
    assert len(series) == len(lines)
    return series


@dataclass(frozen=True)
class Scrape:
    series: dict[str, float]
    at_s: float = field(default_factory=time.time)


def alert_names() -> list[str]:
    return re.findall(r"- alert: (\w+)", RULES.read_text())


def _samples(name: str, good: Scrape, early: Scrape, late: Scrape) -> str:
    def values(seen: Scrape, start: int, per_s: float) -> str:
        if name not in seen.series:
            return f"stale _x{STEPS - 1}"
        value = seen.series[name]
        if "_timestamp_seconds" in name:  # The clock of a rule's test starts at zero.
            value += start * STEP_S - seen.at_s
        return f"{value:f}{per_s * STEP_S:+f}x{STEPS - 1}"

    slope = 0.0
    if re.match(r"\w+(_seconds|_lag_rows)\b", name) and name in early.series.keys() & late.series:
        slope = (late.series[name] - early.series[name]) / (late.at_s - early.at_s)
    return f"{values(good, 0, '_timestamp_seconds' in name)} {values(late, STEPS, slope)}"


def assert_alerts(names: list[str], good: Scrape, early: Scrape, late: Scrape) -> None:
    """No rule fires in twenty minutes like `good`, and these do in twenty of the trouble.

    In the trouble, times and backlogs go on as they did from `early` to `late`.
    """

    def fired(selector: str, minutes: int, count: int) -> dict[str, object]:
        alerts = f'max_over_time(ALERTS{{alertstate="firing"{selector}}}[1h])'
        return {
            "expr": f"count(count by (alertname) ({alerts})) or vector(0)",
            "eval_time": f"{minutes}m",
            "exp_samples": [{"labels": "{}", "value": count}],
        }

    series = [name for name in good.series | late.series if name.startswith("weir_")]
    test = {
        "interval": f"{STEP_S}s",
        "input_series": [
            {"series": name, "values": _samples(name, good, early, late)} for name in series
        ],
        "promql_expr_test": [
            fired("", 19, 0),
            *(fired(f',alertname="{name}"', 39, 1) for name in names),
        ],
    }
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump({"rule_files": [str(RULES)], "evaluation_interval": "15s", "tests": [test]}, file)
        file.flush()
        subprocess.run([promtool(), "test", "rules", file.name], check=True)
