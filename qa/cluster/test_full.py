"""Stores and file systems that run out of space. Each test has a tmpfs that only it can see."""
import ctypes
import errno
import itertools
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from harness import BUILD, POOL, TOOL, ClusterTest, main, run, until
from network import SKIPPED

MIB = 1 << 20
UNSHARE = ["unshare", "--mount", "--map-root-user"]
rados = ctypes.CDLL(str(BUILD / "lib/libtenure.so"))
rados.rados_create_write_op.restype = ctypes.c_void_p


class Full(ClusterTest):
    turns = itertools.count()

    def start(self, disk: str, store: str) -> None:
        folder = self.scratch / "small"
        folder.mkdir()
        run("mount", "-t", "tmpfs", "-o", f"size={disk},mode=700", "tmpfs", folder)
        self.stack.callback(run, "umount", "--lazy", folder)
        self.cluster = self.add_cluster(folder.name)
        self.cluster.create(osd_size=store)
        self.cluster.create_pool()
        client, self.io = ctypes.c_void_p(), ctypes.c_void_p()
        self.assertEqual(rados.rados_create(ctypes.byref(client), None), 0)
        self.stack.callback(rados.rados_shutdown, client)
        self.assertEqual(rados.rados_conf_read_file(client, bytes(self.cluster.conf)), 0)
        self.assertEqual(rados.rados_conf_set(client, b"rados_osd_op_timeout", b"60"), 0)
        self.assertEqual(rados.rados_connect(client), 0)
        self.assertEqual(rados.rados_ioctx_create(client, POOL.encode(), ctypes.byref(self.io)), 0)
        self.stack.callback(rados.rados_ioctx_destroy, self.io)
        rados.rados_set_pool_full_try(self.io)

    def begin_waiting(self, name: bytes, *parts: bytes) -> list[ctypes.c_void_p]:
        """Appends that do not ask to try."""
        completions = [ctypes.c_void_p() for _ in parts]
        rados.rados_unset_pool_full_try(self.io)
        for completion, data in zip(completions, parts):
            rados.rados_aio_create_completion2(None, None, ctypes.byref(completion))
            self.stack.callback(rados.rados_aio_release, completion)
            self.assertEqual(rados.rados_aio_append(self.io, name, completion, data,
                                                    ctypes.c_size_t(len(data))), 0)
        rados.rados_set_pool_full_try(self.io)
        return completions

    def expect_success(self, completions: list[ctypes.c_void_p]) -> None:
        for completion in completions:
            rados.rados_aio_wait_for_complete(completion)
            self.assertEqual(rados.rados_aio_get_return_value(completion), 0)

    def write(self, name: bytes, data: bytes) -> int:
        return int(rados.rados_write_full(self.io, name, data, ctypes.c_size_t(len(data))))

    def set_key(self, name: bytes, data: bytes) -> int:
        op = ctypes.c_void_p(rados.rados_create_write_op())
        rados.rados_write_op_omap_set(op, (ctypes.c_char_p * 1)(b"key"),
                                      (ctypes.c_char_p * 1)(data), (ctypes.c_size_t * 1)(len(data)),
                                      ctypes.c_size_t(1))
        result = rados.rados_write_op_operate(op, self.io, name, None, 0)
        rados.rados_release_write_op(op)
        return int(result)

    def fill(self, write: Callable[[bytes, bytes], int], size: int) -> list[bytes]:
        """From several writers at once, until each is refused. Returns the names."""
        data, turn = b"x" * size, next(self.turns)

        def fill_alone(writer: int) -> list[bytes]:
            names = []
            for i in itertools.count():
                name = f"{turn}.{writer}.{i}".encode()
                if result := write(name, data):
                    self.assertEqual(result, -errno.ENOSPC)
                    break
                names.append(name)
            return names

        with ThreadPoolExecutor(6) as writers:
            return [name for names in writers.map(fill_alone, range(6)) for name in names]

    def is_full(self) -> bool:
        return "OSD_FULL" in self.cluster.report("health")["checks"]

    def overfill(self, write: Callable[[bytes, bytes], int], *sizes: int) -> None:
        self.cluster.put("kept", b"safe")
        daemons = self.cluster.pids()
        names = [name for size in sizes for name in self.fill(write, size)]
        self.assertGreater(len(names), 5)

        def fill_again() -> bool:
            """A refusal counts room for compacting, which can come back before health is told."""
            names.extend(self.fill(write, sizes[-1]))
            return self.is_full()

        until(fill_again, "health says that an OSD is full")
        self.assertEqual(self.cluster.pids(), daemons)

        for daemon in daemons:
            self.cluster.kill(daemon)
        self.cluster.up()
        self.cluster.wait_clean()
        self.assertEqual(self.cluster.get("kept"), b"safe")
        for name in names:
            self.assertEqual(rados.rados_remove(self.io, name), 0)
        until(lambda: self.write(b"data", bytes(4 * MIB)) == 0, "data can be written again")
        until(lambda: self.set_key(b"keys", bytes(sizes[-1] // 4)) == 0, "keys can be set again")
        until(lambda: not self.is_full(), "no OSD is full")

    def test_data_fills_the_file_system(self) -> None:
        self.start(disk="400M", store="1G")
        self.overfill(self.write, 80 * MIB, 20 * MIB, 4 * MIB, MIB)

    def test_data_fills_the_stores(self) -> None:
        self.start(disk="2G", store="100M")
        self.overfill(self.write, 80 * MIB, 25 * MIB, 4 * MIB, MIB)

    def test_omap_fills_the_file_system(self) -> None:
        self.start(disk="300M", store="1G")
        self.overfill(self.set_key, MIB)

    def test_omap_fills_the_stores(self) -> None:
        self.start(disk="2G", store="48M")
        self.overfill(self.set_key, MIB)
        self.assertLess(len(self.fill(self.set_key, MIB)), 48)

    def test_writes_wait_in_order_until_a_snapshot_gives_its_space_back(self) -> None:
        self.start(disk="1G", store="48M")
        cluster, large = self.cluster, b"L" * 4 * MIB
        names = self.fill(self.write, MIB)
        cluster.tool("snap", "create", POOL, "before")
        waiting = self.begin_waiting(b"waits", large, b"1", b"2")
        self.assertIn("No space", cluster.refusal("put", POOL, "more", "-", stdin=large))
        for name in names:
            self.assertEqual(rados.rados_remove(self.io, name), 0)
        for daemon in ("osd.0", "osd.1", "osd.2"):
            cluster.kill(daemon)
        cluster.up()
        self.assertEqual(cluster.tool("get", "--snap=before", POOL, names[0].decode(), "-"),
                         b"x" * MIB)
        self.assertFalse(any(map(rados.rados_aio_is_complete, waiting)))

        cluster.tool("snap", "rm", POOL, "before", "--yes")
        self.expect_success(waiting)
        self.assertEqual(cluster.get("waits"), large + b"12")

    def test_removing_snapshots_frees_a_new_osd_that_their_clones_have_filled(self) -> None:
        """The clones share their blocks on the old OSDs, and not on the new one."""
        self.start(disk="1G", store="32M")
        cluster, snapshots = self.cluster, [b"%d" % number for number in range(8)]
        names = [b"object.%d" % number for number in range(6)]  # some pushed, and some pulled
        for name in names:
            self.assertEqual(self.write(name, bytes(MIB)), 0)
        for snapshot in snapshots:
            self.assertEqual(rados.rados_ioctx_snap_create(self.io, snapshot), 0)
            for name in names:
                self.assertEqual(rados.rados_append(self.io, name, b"x", ctypes.c_size_t(1)), 0)
        cluster.kill("osd.0")
        run(TOOL, "cluster", "rebuild", cluster.dir, "osd.0")
        daemons = cluster.pids()
        until(lambda: "PG_TOO_FULL" in cluster.report("health")["checks"], "copying has stopped")
        for name in snapshots:
            self.assertEqual(rados.rados_ioctx_snap_remove(self.io, name), 0)
        cluster.wait_clean()
        self.assertEqual(cluster.pids(), daemons)
        self.assertEqual(cluster.get("object.0"), bytes(MIB) + b"x" * len(snapshots))

    def test_a_full_osd_takes_no_empty_objects(self) -> None:
        self.start(disk="1G", store="8M")
        self.fill(self.write, MIB // 4)
        self.fill(self.write, 1)
        self.assertTrue(any(self.write(b"empty.%d" % i, b"") == -errno.ENOSPC for i in range(2000)))

    def test_a_pool_at_its_quota_takes_only_what_does_not_enlarge_it(self) -> None:
        self.start(disk="1G", store="48M")
        cluster = self.cluster
        for field, value in (("max_files", "1"), ("max_objects", "1K"), ("max_bytes", "1X")):
            self.assertIn("max_", cluster.refusal("pool", "set-quota", POOL, field, value))
        cluster.tool("pool", "set-quota", POOL, "max_objects", 2)
        cluster.store({"a": b"12345", "b": b"12345"})
        until(lambda: self.set_key(b"b", b"") == -errno.EDQUOT, "the quota is reached")
        waiting = self.begin_waiting(b"c", b"new")
        self.assertEqual(self.write(b"d", b""), -errno.EDQUOT)
        self.assertEqual(rados.rados_trunc(self.io, b"d", ctypes.c_uint64(0)), 0)
        self.assertEqual(self.write(b"b", b"longer"), -errno.EDQUOT)
        self.assertEqual(self.write(b"b", b"abcde"), 0)
        self.assertIn("quota", cluster.refusal("put", POOL, "d", "-", stdin=b"x"))
        self.assertIn("POOL_FULL", cluster.report("health")["checks"])
        self.assertFalse(rados.rados_aio_is_complete(waiting[0]))
        cluster.tool("rm", POOL, "a")
        self.expect_success(waiting)

        cluster.tool("pool", "set-quota", POOL, "max_objects", 0)
        until(lambda: cluster.report("pool", "get-quota", POOL)["current_num_bytes"] == 8,
              "the monitors know of the write")
        cluster.put("d", b"!")
        cluster.tool("pool", "set-quota", POOL, "max_bytes", 8)
        self.assertIn("quota", cluster.refusal("put", POOL, "e", "-", stdin=b"x"))

    def test_a_daemon_says_that_it_has_no_space_to_start(self) -> None:
        self.start(disk="200M", store="1G")
        self.cluster.put("kept", b"safe")
        self.cluster.stop("osd.0")
        filler = self.cluster.dir / "filler"
        room = os.statvfs(self.cluster.dir)
        filler.write_bytes(bytes(room.f_bavail * room.f_frsize - MIB // 2))
        said = self.cluster.offline(0, status=1)
        self.assertIn("its file system is full", said)
        self.assertIn("the store is clean", self.cluster.offline(0, "--fsck"))
        filler.unlink()
        self.cluster.up()
        self.assertEqual(self.cluster.get("kept"), b"safe")


if __name__ == "__main__":
    if "TENURE_OWN_MOUNTS" not in os.environ:
        if subprocess.run([*UNSHARE, "true"], check=False).returncode:
            sys.exit(SKIPPED)
        os.environ["TENURE_OWN_MOUNTS"] = "1"
        os.execvp("unshare", [*UNSHARE, sys.executable, "-B", *sys.argv])
    main()
