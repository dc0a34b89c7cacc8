"""A seeded random sequence of operations through any librados, with one line for each result.

usage: workload.py LIBRARY CONF POOL SEED COUNT

What it sends depends only on the seed and on results that it prints, so two systems that behave
alike print the same. Names, offsets and values come from small sets, so that operations meet.
Even seeds also take snapshots.
"""
from __future__ import annotations

import random
import sys
import zlib
from collections.abc import Callable
from ctypes import Array, byref, c_int, c_int64, c_ubyte, c_uint64, c_void_p, create_string_buffer
from typing import Any

from binding import Library, Pool, check, numbers, omap_arguments, texts
from contents import describe

FAILOK = 2
HEAD = 2**64 - 2
MOST_SNAPSHOTS = 4
OFFSETS = (0, 0, 0, 1, 7, 100, 4095, 4096, 5000, 65536, 70000, 262140, 300000)
LENGTHS = (0, 1, 1, 3, 8, 100, 4096, 4097, 9000, 70000)
KEYS = (b"a", b"ab", b"b", b"ba", b"c", b"\xff")
VALUES = (b"", b"1", b"10", b"9", b"x\0y")
# Within one operation, Ceph does not apply the second of each pair to what came before it.
CEPH_MISAPPLIES = {("remove", "remove"), ("omap_set2", "omap_rm_range2")}
Call = tuple[Any, ...]  # the end of a function's name, and its arguments


def brief(value: object) -> str:
    if isinstance(value, bytes) and len(value) > 12:
        return f"<{len(value)} bytes {zlib.crc32(value):08x}>"
    if isinstance(value, Array) and not hasattr(value, "raw"):
        return str(list(value))
    return repr(value) if isinstance(value, bytes | int | str | dict | None) else "_"


class Workload:
    def __init__(self, pool: Pool, seed: int) -> None:
        self.pool, self.library, self.random = pool, pool.library, random.Random(seed)
        self.name, self.with_snapshots = b"", seed % 2 == 0
        self.outputs: list[Callable[[], object]] = []
        self.snaps: list[int] = []  # the newest first
        self.newest_snap = c_uint64()

    def pick(self, *choices: Any) -> Any:
        return self.random.choice(choices)

    def data(self) -> tuple[bytes, int]:
        # Ceph loses an empty write_full to an object that only snapshots have.
        length = self.pick(*LENGTHS[self.with_snapshots:])
        return self.pick(bytes(length), b"x" * length, self.random.randbytes(length)), length

    def value(self) -> tuple[bytes, int]:
        value = self.pick(*VALUES)
        return value, len(value)

    def keys(self) -> list[bytes]:
        return self.random.sample(KEYS, self.random.randrange(4))

    def output(self, slot: Any) -> Any:
        self.outputs.append(lambda: slot.value)
        return byref(slot)

    def status(self) -> Any:
        """Any success is 0: in Ceph, the 1 of a cmpxattr leaks into the steps that follow it."""
        slot = c_int(-1)
        self.outputs.append(lambda: min(slot.value, 0))
        return byref(slot)

    def iterator(self, take: Callable[[c_void_p], object]) -> Any:
        iterator = c_void_p()
        self.outputs.append(lambda: take(iterator))
        return byref(iterator)

    def buffer(self, size: int) -> Any:
        """Shown whole, so that a write beyond the answer shows too."""
        buffer = create_string_buffer(b"?" * size, size + 1)
        self.outputs.append(lambda: buffer.raw)
        return buffer

    def version(self) -> c_uint64:
        """The numbers differ between systems, so one is chosen beside the object's present one."""
        found = self.library.stat(self.pool.io, self.name, None, None) == 0
        return c_uint64(self.library.get_last_version(self.pool.io) + self.pick(0, 0, 0, 1)
                        if found else 1)

    def guard(self) -> Call:
        return self.choose(
            lambda: ("assert_exists",),
            lambda: ("assert_version", self.version()),
            lambda: ("cmpext", self.pick(b"x", b"\0"), 1, self.pick(*OFFSETS), self.status()),
            lambda: ("cmpxattr", self.pick(*KEYS), self.random.randint(1, 6), *self.value()),
            lambda: ("omap_cmp", self.pick(*KEYS), self.pick(1, 3, 5), *self.value(),
                     self.status()))

    def change(self) -> Call:
        keys, bounds = self.keys(), sorted(self.random.sample(KEYS, 2))
        return self.choose(
            lambda: ("create", self.pick(0, 0, 1), None),
            lambda: ("write", *self.data(), self.pick(*OFFSETS)),
            lambda: ("write_full", *self.data()),
            lambda: ("writesame", b"ab", 2, self.pick(*LENGTHS), self.pick(*OFFSETS)),
            lambda: ("append", *self.data()),
            lambda: ("zero", self.pick(*OFFSETS), self.pick(*LENGTHS[1:])),  # 0 aborts Ceph
            lambda: ("truncate", self.pick(*OFFSETS)),
            lambda: ("remove",),
            lambda: ("setxattr", self.pick(*KEYS), *self.value()),
            lambda: ("rmxattr", self.pick(*KEYS)),
            lambda: ("omap_set2", *omap_arguments({key: self.pick(*VALUES) for key in keys})),
            lambda: ("omap_rm_keys2", texts(keys), numbers(map(len, keys)), len(keys)),
            lambda: ("omap_rm_range2", bounds[0], len(bounds[0]), bounds[1], len(bounds[1])),
            lambda: ("omap_clear",))

    def query(self) -> Call:
        keys, size, most = self.keys(), self.pick(*LENGTHS[1:]), self.pick(1, 2, 100)
        after, omap = self.pick(b"", *KEYS), self.library.take_omap
        return *self.choose(
            lambda: ("read", self.pick(*OFFSETS), size, self.buffer(size), self.output(c_uint64())),
            lambda: ("stat", self.output(c_uint64()), None),
            lambda: ("getxattrs", self.iterator(self.xattrs_but_locks)),
            lambda: ("omap_get_vals2", after, self.pick(b"", b"a", b"b"), most, self.iterator(omap),
                     self.output(c_ubyte())),
            lambda: ("omap_get_keys2", after, most, self.iterator(omap), self.output(c_ubyte())),
            lambda: ("omap_get_vals_by_keys", texts(keys), len(keys), self.iterator(omap)),
        ), self.status()

    def xattrs_but_locks(self, iterator: c_void_p) -> dict[bytes, bytes]:
        return {name: b"" if name.startswith(b"lock.") else value
                for name, value in self.library.take_xattrs(iterator).items()}

    def choose(self, *makers: Callable[[], Call]) -> Call:
        return self.random.choice(makers)()

    def some(self, make: Callable[[], Call], *counts: int) -> list[Call]:
        steps = []
        for _ in range(self.pick(*counts)):
            steps.append(make())
            if self.random.random() < 0.1:
                steps.append(("set_flags", FAILOK))
        return steps

    def compound(self, kind: str, steps: list[Call], *last: object) -> tuple[list[Call], int]:
        op = getattr(self.library, f"create_{kind}_op")()
        for step, *arguments in steps:
            getattr(self.library, f"{kind}_op_{step}")(op, *arguments)
        result = getattr(self.library, f"{kind}_op_operate")(op, self.pool.io, self.name, *last)
        getattr(self.library, f"release_{kind}_op")(op)
        return steps, min(result, 0)

    def write(self) -> tuple[list[Call], int]:
        # Guards come first: Ceph never answers a cmpext that follows a write.
        steps = self.some(self.guard, 0, 0, 0, 1, 2)
        # To the guards of Ceph's writes, an object that only snapshots have still exists.
        if self.with_snapshots and self.library.stat(self.pool.io, self.name, None, None):
            steps, self.outputs = [], []
        for step in self.some(self.change, 1, 1, 2, 3, 5):
            if not any((earlier[0], step[0]) in CEPH_MISAPPLIES for earlier in steps):
                steps.append(step)
        return self.compound("write", steps, byref(c_int64(10**9)), 0)

    def read(self) -> tuple[list[Call], int]:
        steps = self.some(self.guard, 0, 0, 1) + self.some(self.query, 1, 3)
        return self.compound("read", steps, 0)

    def plain(self) -> tuple[list[Call], int]:
        size = self.pick(*LENGTHS[1:])
        name, *arguments = call = self.choose(
            lambda: ("write", *self.data(), self.pick(*OFFSETS)),
            lambda: ("append", *self.data()),
            lambda: ("trunc", self.pick(*OFFSETS)),
            lambda: ("remove",),
            lambda: ("read", self.buffer(size), size, self.pick(*OFFSETS)),
            lambda: ("cmpext", *self.data(), self.pick(*OFFSETS)),
            lambda: ("checksum", self.pick(0, 2), b"seed", 4, self.pick(0, 8, 4096),
                     self.pick(*OFFSETS), self.pick(0, 0, 4), self.buffer(16), 16),
            lambda: ("lock_exclusive", b"lock", self.pick(*KEYS[:2]), b"", None, self.pick(0, 1)),
            lambda: ("lock_shared", b"lock", self.pick(*KEYS[:2]), b"tag", b"", None, 0),
            lambda: ("unlock", b"lock", self.pick(*KEYS[:2])),
            lambda: ("setxattr", self.pick(*KEYS), *self.value()),
            lambda: ("getxattr", self.pick(*KEYS), self.buffer(2), 2))
        return [call], getattr(self.library, name)(self.pool.io, self.name, *arguments)

    def snapshot(self) -> tuple[list[Call], int]:
        """Takes one, drops one, or rolls back to one. They are named by age, since ids differ."""
        library, io = self.library, self.pool.io
        age = self.random.randrange(MOST_SNAPSHOTS)
        if age < len(self.snaps) and self.random.random() < 0.7:
            return [("rollback", age)], library.ioctx_selfmanaged_snap_rollback(
                io, self.name, self.snaps[age])
        if age < len(self.snaps):
            result = library.ioctx_selfmanaged_snap_remove(io, self.snaps.pop(age))
        else:
            result = library.ioctx_selfmanaged_snap_create(io, byref(self.newest_snap))
            self.snaps.insert(0, self.newest_snap.value)
        check(library.ioctx_selfmanaged_snap_set_write_ctx(io, self.newest_snap,
                                                           numbers(self.snaps), len(self.snaps)))
        return [("snapshots", len(self.snaps))], result

    def read_the_past(self) -> tuple[list[Call], int]:
        age = self.random.randrange(MOST_SNAPSHOTS)
        self.library.ioctx_snap_set_read(self.pool.io, [*self.snaps[age:], HEAD][0])
        steps, result = self.compound("read", self.some(self.query, 1, 3), 0)
        self.library.ioctx_snap_set_read(self.pool.io, HEAD)
        return [("as of", age), *steps], result

    def step(self) -> str:
        place = (self.pick(b"", b"", b"space"), self.pick(b"", b"", b"", b"key"),
                 self.pick(b"one", b"two"))
        self.name, self.outputs = self.pool.enter(place), []
        calls, result = self.random.choices(
            [self.write, self.read, self.plain, self.read_the_past, self.snapshot],
            [36, 26, 20, 15 * self.with_snapshots, 3 * self.with_snapshots])[0]()
        sent = "; ".join(" ".join(map(brief, call)) for call in calls)
        return f"{place} {sent} -> {result} {' '.join(brief(each()) for each in self.outputs)}"


def main(path: str, conf: str, name: str, seed: str, count: str) -> None:
    pool = Pool(Library(path), conf, name)
    workload = Workload(pool, int(seed))
    for _ in range(int(count)):
        print(workload.step())
    for place in sorted(pool.places()):
        if pool.library.stat(pool.io, pool.enter(place), None, None) == 0:  # Ceph lists more
            print(describe(pool, place)[0])
    check(pool.library.pool_delete(pool.cluster, name.encode()))
    pool.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
