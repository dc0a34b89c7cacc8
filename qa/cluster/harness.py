"""Local clusters of real processes for tests. See doc/testing-cluster.md."""
from __future__ import annotations

import json
import os
import re
import select
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

BUILD = Path(os.environ.get("TENURE_BUILD", Path(__file__).parents[2] / "build")).resolve()
TOOL = BUILD / "bin/tenure"
LIBRARY = BUILD / "lib/compat/librados.so.2"
CEPH_CLUSTER = Path(__file__).resolve().parents[1] / "ceph/ceph-cluster"
POOL = "data"
PATIENCE = 60  # seconds: only a failing test waits this long
SMALL = {"osd_size": "1G", "osd_memory_target": "128M"}
CRASH = re.compile(r"invariant broken|Sanitizer|runtime error:")

for variable in ("TENURE_CONF", "CEPH_CONF", "CEPH_ARGS", "CEPH_KEYRING"):
    os.environ.pop(variable, None)


def until(holds: Callable[[], Any], what: str) -> Any:
    """Returns the first true result."""
    deadline = time.monotonic() + PATIENCE
    while not (result := holds()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {PATIENCE} s in vain until {what}")
        time.sleep(0.02)
    return result


def argv(*words: object) -> list[str]:
    return [str(word) for word in words]


def run(*words: object, status: int | None = 0, stdin: bytes = b"",
        **options: Any) -> subprocess.CompletedProcess[bytes]:
    """Runs a program, which must end with `status`; for None, with any failure but a signal."""
    done = subprocess.run(argv(*words), input=stdin, capture_output=True, timeout=3 * PATIENCE,
                          check=False, **options)
    said = done.stderr.decode(errors="replace")
    expected = done.returncode > 0 if status is None else done.returncode == status
    if not expected or CRASH.search(said):
        raise AssertionError(f"{argv(*words)} gave {done.returncode}, not {status}:\n{said}")
    return done


def refusal(*words: object, status: int = 1, **options: Any) -> str:
    """What the tool says when it fails."""
    return run(TOOL, *words, status=status, **options).stderr.decode(errors="replace")


def through_library(script: Path, library: Path | str, *words: object) -> list[str]:
    """The lines of a script that loads a librados. A sanitizer's runtime must be loaded first."""
    needed = run("ldd", LIBRARY).stdout.decode() if library == LIBRARY else ""
    environment = os.environ | {"LD_PRELOAD": " ".join(re.findall(r"/\S*lib[at]san\S*", needed)),
                                "ASAN_OPTIONS": "detect_leaks=0",
                                "PYTHONPATH": str(Path(__file__).parent)}
    done = run(sys.executable, "-B", script, library, *words, env=environment)
    return done.stdout.decode().splitlines()


def pool_listing(library: Path | str, conf: Path, pool: str, verb: str = "show") -> list[str]:
    """A line for each object, with all that it holds. `fill` first stores every kind."""
    return through_library(Path(__file__).with_name("contents.py"), library, conf, pool, verb)


@contextmanager
def background(*words: object, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """A program with pipes to and from it, which does not outlive the block."""
    with subprocess.Popen(argv(*words), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
                          **options) as process:
        try:
            yield process
        finally:
            process.kill()


def next_line(process: subprocess.Popen[bytes]) -> str:
    """The empty string once it has ended."""
    assert process.stdout
    if not select.select([process.stdout], [], [], PATIENCE)[0]:
        raise AssertionError(f"{process.args!r} said nothing for {PATIENCE} s")
    return os.fsdecode(process.stdout.readline()).removesuffix("\n")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder that is removed, and its clusters stopped, even if this process is killed."""
    folder = tempfile.mkdtemp(prefix="tenure-test-", dir=os.environ.get("TMPDIR", "/var/tmp"))
    script = ('read -r _; for conf in "$2"/*/tenure.conf; do "$1" cluster down "${conf%/*}"; done;'
              'for conf in "$2"/*/ceph.conf; do "$3" down "${conf%/*}"; done; rm -rf "$2"')
    with subprocess.Popen(["sh", "-c", script, "sh", TOOL, folder, CEPH_CLUSTER],
                          stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True):
        yield Path(folder).resolve()


def start_ceph(folder: Path, osds: int, **options: object) -> Path:
    """A real Ceph cluster, directly inside a scratch folder. Returns its configuration."""
    settings = (f"{name}={value}" for name, value in options.items())
    subprocess.run(argv(CEPH_CLUSTER, "up", folder, osds, *settings), check=True, timeout=300)
    return folder / "ceph.conf"


def is_running(pid: int) -> bool:
    try:
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    except OSError:
        return False


def files_in(folder: Path) -> dict[str, Path]:
    """The regular files, by their relative paths."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return {str(path.relative_to(folder)): path for path in paths
            if path.is_file() and not path.is_symlink()}


def contents_of(folder: Path) -> dict[str, bytes]:
    return {name: path.read_bytes() for name, path in files_in(folder).items()}


def write_files(folder: Path, contents: dict[str, bytes]) -> Path:
    for name, data in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


class Cluster:
    """The cluster in a folder, driven as a user would drive it."""

    def __init__(self, folder: Path) -> None:
        self.dir, self.conf = folder, folder / "tenure.conf"

    def up(self, *flags: object) -> None:
        run(TOOL, "cluster", "up", self.dir, *flags)

    def create(self, mons: int = 1, osds: int = 3, **options: object) -> None:
        settings = (f"--set={name}={value}" for name, value in (SMALL | options).items())
        self.up("--mons", mons, "--osds", osds, *settings)

    def down(self) -> None:
        run(TOOL, "cluster", "down", self.dir)

    def start(self, daemon: str) -> None:
        run(TOOL, "cluster", "start", self.dir, daemon)

    def offline(self, number: int, *words: object, status: int = 0) -> str:
        """All that tenure-osd says when it is run by hand."""
        done = run(BUILD / "bin/tenure-osd", "-c", self.conf, "-i", number, *words, status=status)
        return (done.stdout + done.stderr).decode(errors="replace")

    def fault(self, *words: object) -> None:
        run(TOOL, "cluster", "fault", self.dir, *words)

    def tool(self, *words: object, stdin: bytes = b"") -> bytes:
        return run(TOOL, "-c", self.conf, *words, stdin=stdin).stdout

    def refusal(self, *words: object, **options: Any) -> str:
        return refusal("-c", self.conf, *words, **options)

    def report(self, *words: object) -> Any:
        return json.loads(self.tool(*words, "--json"))

    def create_pool(self, name: str = POOL, pgs: int = 8, size: int = 3) -> None:
        self.tool("pool", "create", name, "--pgs", pgs, "--size", size)
        self.wait_clean()

    def wait_clean(self) -> None:
        self.tool("wait", "clean", "--timeout", PATIENCE)

    def put(self, name: str, data: bytes, pool: str = POOL) -> None:
        self.tool("put", "--", pool, name, "-", stdin=data)

    def get(self, name: str, pool: str = POOL) -> bytes:
        return self.tool("get", "--", pool, name, "-")

    def store(self, contents: dict[str, bytes], pool: str = POOL) -> None:
        with tempfile.TemporaryDirectory(dir=self.dir.parent) as folder:
            self.tool("import", pool, write_files(Path(folder), contents))

    def fetch_all(self, pool: str = POOL) -> dict[str, bytes]:
        with tempfile.TemporaryDirectory(dir=self.dir.parent) as folder:
            self.tool("export", pool, folder)
            return contents_of(Path(folder))

    def osd(self, number: int) -> dict[str, Any]:
        return next(osd for osd in self.report("osd", "dump")["osds"] if osd["osd"] == number)

    def pgs(self) -> list[dict[str, Any]]:
        return list(self.report("pg", "dump")["pg_stats"])

    def primary_of(self, name: str) -> int:
        return int(self.report("osd", "map", POOL, name)["acting"][0])

    def wait_down(self, number: int) -> dict[str, Any]:
        until(lambda: not self.osd(number)["up"], f"osd.{number} is down")
        return self.osd(number)

    def wait_dead(self, number: int) -> dict[str, Any]:
        until(lambda: is_dead(self.osd(number)), f"osd.{number} is dead")
        return self.osd(number)

    def pid(self, daemon: str) -> int:
        return int((self.dir / f"run/{daemon}.pid").read_text())

    def pids(self) -> dict[str, int]:
        """Of the daemons that run."""
        found = {}
        for file in self.dir.glob("run/*.pid"):
            with suppress(OSError, ValueError):
                pid = self.pid(file.stem)
                if bytes(self.conf) in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0"):
                    found[file.stem] = pid
        return found

    def send(self, daemon: str, number: int) -> None:
        os.kill(self.pids()[daemon], number)

    def stop(self, daemon: str, number: int = signal.SIGTERM) -> None:
        pid = self.pids()[daemon]
        os.kill(pid, number)
        until(lambda: not is_running(pid), f"{daemon} has ended")

    def kill(self, daemon: str) -> None:
        self.stop(daemon, signal.SIGKILL)

    def kill_all(self) -> None:
        """Does not wait."""
        for pid in self.pids().values():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def logs(self) -> dict[str, str]:
        return {log.stem: log.read_text(errors="replace") for log in sorted(self.dir.glob("log/*"))}

    def end(self) -> None:
        """Kills what still runs, and fails if any daemon has crashed."""
        self.kill_all()
        for daemon, log in self.logs().items():
            if found := CRASH.search(log):
                raise AssertionError(f"{daemon} crashed:\n{log[max(found.start() - 2000, 0):]}")


def is_dead(osd: dict[str, Any]) -> bool:
    return bool(osd["dead_epoch"] > osd["up_from"])


def numbered_objects(count: int, version: str = "") -> dict[str, bytes]:
    return {f"object.{i}": f"{version} {i};".encode() * (1 + i * 37 % 900) for i in range(count)}


class ClusterTest(unittest.TestCase):
    """Each test has a scratch folder, and in it `cluster`, which is yet to be created."""

    def setUp(self) -> None:
        self.stack = ExitStack()
        self.addCleanup(self.stack.close)
        self.scratch = self.stack.enter_context(scratch_folder())
        self.clusters: list[Cluster] = []
        self.cluster = self.add_cluster("cluster")

    def add_cluster(self, name: str) -> Cluster:
        self.clusters.append(Cluster(self.scratch / name))
        self.stack.callback(self.clusters[-1].end)
        return self.clusters[-1]

    def _callTestMethod(self, method: Callable[[], None]) -> None:
        try:
            method()
        except Exception:
            for cluster in self.clusters:
                for daemon, log in cluster.logs().items():
                    print(f"--- {daemon}", *log.splitlines()[-25:], sep="\n", file=sys.stderr)
            raise

    def assert_same_files(self, actual: dict[str, bytes], expected: dict[str, bytes]) -> None:
        differing = [name for name in actual | expected if actual.get(name) != expected.get(name)]
        self.assertFalse(differing[:10], f"{len(differing)} differ")


def main() -> None:
    unittest.main(verbosity=2)
