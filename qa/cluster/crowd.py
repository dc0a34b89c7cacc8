"""What crowds of clients cost an OSD. For test_memory.py and qa/bench/memory."""
from __future__ import annotations

import re
import select
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import BUILD, POOL, Cluster, background, next_line

MIB = 1 << 20


def memory_of_osds(cluster: Cluster, field: str) -> dict[str, float]:
    """In MiB. The field is VmRSS for now, or VmHWM for the peak."""
    return {daemon: int(re.findall(rf"{field}:\s*(\d+)",
                                   Path(f"/proc/{pid}/status").read_text())[0]) / 1024
            for daemon, pid in cluster.pids().items() if daemon.startswith("osd.")}


@contextmanager
def crowd(cluster: Cluster, clients: int, size: int) -> Iterator[subprocess.Popen[bytes]]:
    """Clients that are connected to every OSD, and idle."""
    with background(BUILD / "qa/cluster/crowd", cluster.conf, POOL, clients, size) as process:
        said = [next_line(process) for _ in range(clients + 1)]
        if said[-1] != "connected":
            raise AssertionError("the clients could not connect")
        yield process


def run_stage(cluster: Cluster, process: subprocess.Popen[bytes], stage: str) -> set[str]:
    """Lets the clients go on until they say `stage`. Returns the states that PGs were seen in."""
    assert process.stdin and process.stdout
    states: set[str] = set()
    process.stdin.write(b"\n")
    while not select.select([process.stdout], [], [], 0.1)[0]:
        states |= {pg["state"] for pg in cluster.pgs()}
    if next_line(process) != stage:
        raise AssertionError(f"not every object was {stage}")
    return states


def cost_of_idlers(cluster: Cluster, clients: int) -> float:
    """The most that any OSD grows by, in MiB."""
    before = memory_of_osds(cluster, "VmRSS")
    with crowd(cluster, clients, 0):
        return max(now - before[osd] for osd, now in memory_of_osds(cluster, "VmRSS").items())
