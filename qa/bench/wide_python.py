"""What wide.c does, through Ceph's Python binding: wide_python.py CONF POOL SECONDS PATTERN..."""
from __future__ import annotations

import itertools
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase

import rados  # type: ignore[import]

CONF, POOL, SECONDS, *PATTERNS = sys.argv[1:]
SMALL_OBJECTS, OMAP_KEYS = 4000, 20000  # as wide.c fills the pool
Call = Callable[[int, int], object]  # takes the numbers of the thread and of the call

cluster = rados.Rados(conffile=CONF)
cluster.connect()
io = cluster.open_ioctx(POOL)


def small_object(number: int) -> str:
    return f"small.{number * 7919 % SMALL_OBJECTS:08}"


def expect(holds: bool) -> None:
    if not holds:
        sys.exit("wide: a call gave a wrong result")


def reading(size: int) -> Call:
    return lambda _, number: expect(len(io.read("large", size, number * 7919 % 50000)) == size)


def writing(size: int) -> Call:
    data = os.urandom(size)
    return lambda thread, _: io.write_full(f"own.{thread}", data)


def scan_keys(_: int, number: int) -> None:
    with rados.ReadOpCtx() as op:
        entries, _ = io.get_omap_vals(op, f"key.{number * 7919 % (OMAP_KEYS - 10):08}", "", 10)
        io.operate_read_op(op, "index")
        expect(len(list(entries)) == 10)


def connect(*_: int) -> None:
    with rados.Rados(conffile=CONF):
        pass


def create_and_remove(thread: int, _: int) -> None:
    io.write_full(f"passing.{thread}", b"x")
    io.remove_object(f"passing.{thread}")


def compound(_: int, number: int) -> None:
    with rados.WriteOpCtx() as op:
        op.write(b"x" * 333, 17)
        op.set_xattr("note", b"y" * 37)
        io.set_omap(op, ("k",), (b"z" * 50,))
        io.operate_write_op(op, small_object(number))


def lock_and_unlock(thread: int, _: int) -> None:
    io.lock_exclusive(f"own.{thread}", "lock", "cookie")
    io.unlock(f"own.{thread}", "lock", "cookie")


def write_eight(thread: int, _: int) -> None:
    for completion in [io.aio_write(f"own.{thread}", b"x" * 777, i * 777) for i in range(8)]:
        completion.wait_for_complete_and_cb()
        expect(completion.get_return_value() == 0)


SMALL: dict[str, Call] = {
    "stat": lambda _, number: io.stat(small_object(number)),
    "get-xattr": lambda _, number: expect(io.get_xattr(small_object(number), "tag") == b"value"),
    "read-3k": reading(3001),
    "omap-scan-10": scan_keys,
    "connect": connect,
    "notify": lambda *_: io.notify("watched", "news"),
    "create-remove": create_and_remove,
    "compound": compound,
    "lock-unlock": lock_and_unlock,
    "append-to-one": lambda *_: io.append("shared", b"x" * 97),
    "aio-write-777": write_eight,
    "write-1": writing(1),
}
LARGE: dict[str, Call] = {
    "list": lambda *_: expect(sum(1 for _ in io.list_objects()) >= SMALL_OBJECTS),
    "read-700k": reading(700_001),
    "write-700k": writing(700_001),
}


def calls_a_second(call: Call, threads: int) -> float:
    numbers, began = itertools.count(), time.monotonic()

    def work(thread: int) -> None:
        while time.monotonic() < began + float(SECONDS):
            call(thread, next(numbers))

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, range(threads)))
    return next(numbers) / (time.monotonic() - began)


with io.watch("watched", lambda *_: None):
    for (name, call), threads in itertools.product((SMALL | LARGE).items(), (1, 16)):
        row = f"python/{name}/threads-{threads}"
        if any(fnmatchcase(row, pattern) for pattern in PATTERNS):
            print(row, calls_a_second(call, threads), "small" if name in SMALL else "large")
