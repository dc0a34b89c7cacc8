"""Runs one of opbench's workloads on a system, and reads what it prints."""
from __future__ import annotations

from typing import NamedTuple

from systems import System, verdict

UNBOUNDED = 1_000_000  # seconds, for a workload that a count ends


class Result(NamedTuple):
    rate: float
    operations: int
    seconds: list[int]  # the operations of each whole one


def run(system: System, workload: str, seconds: float = UNBOUNDED, **numbers: int) -> Result:
    """`numbers` are opbench's options. The image is what `fill` wrote."""
    flags = (f"--{name}={number}" for name, number in numbers.items())
    lines = system.program("opbench", "--no-fill", "--each-second", *flags, seconds, workload)
    *earlier, row = (line.split() for line in lines.splitlines())
    return Result(float(row[1]), int(row[5]),
                  [int(words[1]) for words in earlier if words[0] == "second"])


def fill(system: System, image: int) -> None:
    run(system, "write-4m-q4", image=image, most=image)


def compare(row: str, ours: float, theirs: float, target: float) -> bool:
    return verdict(row, f"{ours:.0f}/s, Ceph {theirs:.0f}/s: {ours / theirs:.1f}x, "
                   f"target {target}x", ours >= target * theirs)
