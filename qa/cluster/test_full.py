"""Stores and file systems that run out of space. Each test has a tmpfs that only it can see."""
import ctypes
import errno
import itertools
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from harness import BUILD, POOL, ClusterTest, main, run, until
from network import SKIPPED

MIB = 1 << 20
UNSHARE = ["unshare", "--mount", "--map-root-user"]
rados = ctypes.CDLL(str(BUILD / "lib/libtenure.so"))
rados.rados_create_write_op.restype = ctypes.c_void_p


class Full(ClusterTest):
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
        data = b"x" * size

        def fill_alone(writer: int) -> list[bytes]:
            names = []
            for i in itertools.count():
                name = f"{size}.{writer}.{i}".encode()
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
        until(self.is_full, "health says that an OSD is full")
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

    def test_a_daemon_says_that_it_has_no_space_to_start(self) -> None:
        self.start(disk="200M", store="1G")
        self.cluster.put("kept", b"safe")
        self.cluster.stop("osd.0")
        filler = self.cluster.dir / "filler"
        room = os.statvfs(self.cluster.dir)
        filler.write_bytes(bytes(room.f_bavail * room.f_frsize - MIB // 2))
        said = run(BUILD / "bin/tenure-osd", "-c", self.cluster.conf, "--id", 0, status=1).stderr
        self.assertIn(b"its file system is full", said)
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
