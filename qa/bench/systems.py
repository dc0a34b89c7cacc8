"""Throw-away loopback clusters of Ceph and of Tenure behind one interface, for benchmarks."""
from __future__ import annotations

import argparse
import json
import os
import signal
import subprocess
import sys
import sysconfig
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar, TypeVar

# The harness finds the build as it is imported, so a benchmark's first argument is BUILD.
os.environ["TENURE_BUILD"] = "".join(sys.argv[1:2])
sys.path.append(str(Path(__file__).resolve().parents[1] / "cluster"))

import harness  # noqa: E402
from binding import Library, Pool  # noqa: E402

BUILD = harness.BUILD
POOL = "bench"
PATIENCE = 600  # seconds
MIB = 1 << 20
AnySystem = TypeVar("AnySystem", bound="System")


def parser(description: str | None) -> argparse.ArgumentParser:
    """For a benchmark's arguments. It has the first already."""
    def build(word: str) -> Path:
        if word != sys.argv[1] or not harness.TOOL.exists():
            raise argparse.ArgumentTypeError("it must come first, and hold bin/tenure")
        return BUILD

    result = argparse.ArgumentParser(description=description,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    result.add_argument("build", type=build, help="the build folder")
    return result


def verdict(row: str, text: str, holds: bool) -> bool:
    print(f"{row:18} {text}{'' if holds else '  SHORT'}", flush=True)
    return holds


def until(holds: Callable[[], Any], what: str, every: float = 0.05) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        if time.monotonic() > deadline:
            sys.exit(f"waited {PATIENCE} s in vain until {what}")
        time.sleep(every)


def in_parallel(work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    with ThreadPoolExecutor(16) as threads:
        return list(threads.map(work, items))


@dataclass
class System(ABC):
    """`with Ceph(...) as system:` gives a running cluster with a clean pool named POOL.

    Its daemons end and its folder goes with the block, and also if this process is killed.
    """
    osds: int = 3
    mode: str = "secure"
    osd_size: str = "20G"
    memory_mib: int | None = None  # each OSD's target, if not the default
    pgs: int = 32
    size: int = 3
    options: dict[str, object] = field(default_factory=dict)  # by this system's own names

    name: ClassVar[str]
    library: ClassVar[Path]

    def __enter__(self: AnySystem) -> AnySystem:
        with ExitStack() as stack:
            self.scratch = stack.enter_context(harness.scratch_folder())
            self.dir = self.scratch / self.name
            self.conf = self.dir / f"{self.name}.conf"
            self.up(stack)
            self.create_pool(POOL, self.pgs, self.size)
            self.stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.stack.close()

    @property
    def environment(self) -> dict[str, str]:
        """In which a program that needs librados.so.2 gets this system's."""
        return os.environ | {"LD_LIBRARY_PATH": str(self.library.parent)}

    def output(self, *words: object) -> str:
        """Runs a client, for as long as it takes."""
        done = subprocess.run(harness.argv(*words), stdout=subprocess.PIPE, text=True,
                              env=self.environment, check=False)
        if done.returncode:
            sys.exit(f"{done.stdout}{self.name}: {done.args} gave {done.returncode}")
        return done.stdout

    def program(self, name: str, *words: object, pool: str = POOL) -> str:
        """The output of `BUILD/qa/bench/NAME CONF POOL WORDS...`."""
        return self.output(BUILD / "qa/bench" / name, self.conf, pool, *words)

    @contextmanager
    def client(self, pool: str = POOL) -> Iterator[Pool]:
        with closing(Pool(Library(self.library), self.conf, pool)) as connection:
            yield connection

    def pid(self, daemon: str) -> int:
        return int((self.dir / f"run/{daemon}.pid").read_text())

    def send(self, daemon: str, number: int) -> None:
        os.kill(self.pid(daemon), number)

    def peak_mib(self) -> int:
        """Of the largest OSD."""
        statuses = (Path(f"/proc/{self.pid(f'osd.{osd}')}/status") for osd in range(self.osds))
        return max(int(file.read_text().split("VmHWM:")[1].split()[0]) for file in statuses) // 1024

    def osd(self, number: int) -> dict[str, Any]:
        return next(osd for osd in self.report("osd", "dump")["osds"] if osd["osd"] == number)

    def leave_alone(self, survivor: int) -> None:
        """Kills the other OSDs, so that whatever is read comes from this one."""
        self.set_pool("min_size", 1)
        for other in set(range(self.osds)) - {survivor}:
            self.send(f"osd.{other}", signal.SIGKILL)
        until(lambda: sum(osd["up"] for osd in self.report("osd", "dump")["osds"]) == 1,
              "one OSD is left")

    @abstractmethod
    def up(self, stack: ExitStack) -> None: ...

    @abstractmethod
    def tool(self, *words: object) -> str:
        """Runs the administrator's command."""

    @abstractmethod
    def report(self, *words: object) -> Any: ...

    @abstractmethod
    def create_pool(self, name: str, pgs: int = 32, size: int = 3) -> None:
        """And waits until it is clean."""

    @abstractmethod
    def set_pool(self, option: str, value: object) -> None: ...

    @abstractmethod
    def start(self, daemon: str) -> None: ...

    @abstractmethod
    def deep_scrub(self, pool: str) -> float:
        """Returns the seconds that it took."""

    @abstractmethod
    def restart_and_recover(self, osd: int) -> tuple[float, float]:
        """Returns the wall-clock times at which recovery began and ended."""


class Ceph(System):
    name = "ceph"
    library = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "librados.so.2")
    LEAST_TARGET_MIB = 896

    def memory_options(self) -> dict[str, object]:
        """Ceph takes no small target. Its cache alone then gets that much."""
        if self.memory_mib is None:
            return {}
        if self.memory_mib >= self.LEAST_TARGET_MIB:
            return {"osd_memory_target": self.memory_mib * MIB}
        return {"bluestore_cache_autotune": "false", "bluestore_cache_size": self.memory_mib * MIB}

    def up(self, stack: ExitStack) -> None:
        options = {f"ms_{side}_mode": self.mode for side in ("cluster", "service", "client")} | \
            {"bluestore_block_size": self.osd_size} | self.memory_options() | self.options
        harness.start_ceph(self.dir, self.osds, **options)
        self.start("mgr.a")

    def tool(self, *words: object) -> str:
        return harness.run("ceph", "-c", self.conf, *words).stdout.decode()

    def report(self, *words: object) -> Any:
        return json.loads(self.tool(*words, "-f", "json"))

    def pg_stats(self, pool: str = POOL) -> list[dict[str, Any]]:
        return list(self.report("pg", "ls-by-pool", pool).get("pg_stats", []))

    def create_pool(self, name: str, pgs: int = 32, size: int = 3) -> None:
        self.tool("osd", "pool", "create", name, pgs, pgs, "--size", size)
        self.tool("osd", "pool", "application", "enable", name, "rados")
        until(lambda: [pg["state"] for pg in self.pg_stats(name)] == ["active+clean"] * pgs,
              f"{name} is clean", every=0.5)

    def set_pool(self, option: str, value: object) -> None:
        self.tool("osd", "pool", "set", POOL, option, value)

    def start(self, daemon: str) -> None:
        subprocess.run([harness.CEPH_CLUSTER, "start", self.dir, daemon], check=True)

    @staticmethod
    def seconds(stamp: str) -> float:
        """Ceph is timed by its own stamps, so that neither its start nor late statistics count."""
        return datetime.strptime(stamp, "%Y-%m-%dT%H:%M:%S.%f%z").timestamp()

    def deep_scrub(self, pool: str) -> float:
        def ends() -> list[float]:
            return [self.seconds(pg["last_deep_scrub_stamp"]) for pg in self.pg_stats(pool)]

        before = max(ends())
        self.tool("osd", "pool", "deep-scrub", pool)
        began = time.time()
        until(lambda: min(ends()) > before, f"{pool} is scrubbed", every=2)
        return max(ends()) - began

    def restart_and_recover(self, osd: int) -> tuple[float, float]:
        until(lambda: all("degraded" in pg["state"] for pg in self.pg_stats()), "PGs are degraded")
        self.start(f"osd.{osd}")
        until(lambda: all(pg["state"] == "active+clean" for pg in self.pg_stats()),
              "PGs are clean", every=3)
        return (self.seconds(self.report("osd", "dump")["last_up_change"]),
                max(self.seconds(pg["last_change"]) for pg in self.pg_stats()))


class Tenure(System):
    """`cluster` is the harness's, for all that only Tenure is asked."""
    name = "tenure"
    library = harness.LIBRARY

    def up(self, stack: ExitStack) -> None:
        options = {"ms_mode": self.mode} | self.options
        if self.memory_mib is not None:
            options["osd_memory_target"] = f"{self.memory_mib}M"
        self.cluster = harness.Cluster(self.dir)
        stack.callback(self.cluster.end)
        self.cluster.up("--osds", self.osds, "--osd-size", self.osd_size,
                        *(f"--set={name}={value}" for name, value in options.items()))

    def tool(self, *words: object) -> str:
        return self.cluster.tool(*words).decode()

    def report(self, *words: object) -> Any:
        return self.cluster.report(*words)

    def create_pool(self, name: str, pgs: int = 32, size: int = 3) -> None:
        self.cluster.create_pool(name, pgs, size)

    def set_pool(self, option: str, value: object) -> None:
        self.tool("pool", "set", POOL, option, value)

    def start(self, daemon: str) -> None:
        self.cluster.start(daemon)

    def deep_scrub(self, pool: str) -> float:
        began = time.monotonic()
        self.tool("scrub", pool, "--deep", "--wait")
        return time.monotonic() - began

    def restart_and_recover(self, osd: int) -> tuple[float, float]:
        began = time.time()
        self.start(f"osd.{osd}")
        self.cluster.wait_clean()
        return began, time.time()
