"""The default of --memory. Each TaskManager sees made-up cgroups, in its own mount namespace."""

import os
import subprocess

import pytest

from harness import Cluster
from harness.memory import MIB, SANITIZED

UNSHARE = ["unshare", "--map-root-user", "--mount"]
LIMIT = str(512 * MIB)
UNLIMITED_V1 = "9223372036854771712"
V2 = "1 1 0:1 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw"
V1 = "1 1 0:1 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory"

# The process's cgroups, their mount, and the files under /sys/fs/cgroup.
LAYOUTS = {
    "own": ("0::/a/b", V2, {"a/memory.max": "max", "a/b/memory.max": LIMIT}),
    "parent": (
        "0::/a/b",
        V2,
        {"a/memory.max": LIMIT, "a/b/memory.max": "max", "c/memory.max": "1"},
    ),
    "high": ("0::/a", V2, {"a/memory.max": "max", "a/memory.high": LIMIT}),
    "container": ("0::/", V2, {"memory.max": LIMIT}),
    "version 1": (
        "5:cpu,cpuacct:/c\n4:memory:/a/b\n0::/",
        V1,
        {
            "memory/a/memory.limit_in_bytes": LIMIT,
            "memory/a/b/memory.limit_in_bytes": UNLIMITED_V1,
            "memory/c/memory.limit_in_bytes": "1",
        },
    ),
    "hidden parent": (
        "4:cpu,memory:/pod/box",
        "1 1 0:1 /pod/box /sys/fs/cgroup/cpu,memory rw - cgroup cgroup rw,cpu,memory",
        {"cpu,memory/memory.stat": f"cache 0\nhierarchical_memory_limit {LIMIT}"},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_budget_is_half_of_the_tightest_limit(cluster: Cluster, layout: str) -> None:
    if subprocess.run([*UNSHARE, "true"], check=False).returncode != 0:
        assert os.environ.get("CI") != "true", "no namespaces, and CI may not skip this test"
        pytest.skip("THIS MACHINE FORBIDS USER NAMESPACES")
    weir = cluster.weir
    cgroups, mount, files = LAYOUTS[layout]
    weir.write("cgroup", cgroups + "\n")
    weir.write("mountinfo", mount + "\n")
    for name, text in files.items():
        weir.write(f"tree/{name}", text + "\n")
    script = """mount --bind tree /sys/fs/cgroup && mount --bind cgroup /proc/$$/cgroup &&
        mount --bind mountinfo /proc/$$/mountinfo && exec "$@" """
    weir.wrapper = [*UNSHARE, "sh", "-c", script, "sh"]
    cluster.add_taskmanagers(1)
    assert cluster.report("taskmanagers")[0]["memory_bytes"] == 256 * MIB


@pytest.mark.skipif(SANITIZED, reason="a sanitizer maps far more than it uses")
def test_the_budget_follows_a_resource_limit(cluster: Cluster) -> None:
    cluster.weir.wrapper = ["prlimit", f"--data={1024 * MIB}"]
    cluster.add_taskmanagers(1)
    assert cluster.report("taskmanagers")[0]["memory_bytes"] == 512 * MIB
