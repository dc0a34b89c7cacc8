#!/usr/bin/env python3
"""Stores that are damaged, older or newer, and what tenure-osd does to a stopped one."""
import os
import shutil
import struct
import zlib
from pathlib import Path

from harness import LIBRARY, POOL, TOOL, ClusterTest, files_in, main, pool_listing, refusal, run

BLOCK = 4096


def crc32c(data: bytes) -> int:
    crc = 0xffffffff
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82f63b78 if crc & 1 else 0)
    return crc ^ 0xffffffff


def fingerprint(folder: Path) -> dict[str, tuple[int, int]]:
    return {name: (zlib.crc32(path.read_bytes()), path.stat().st_mtime_ns)
            for name, path in files_in(folder).items()}


def overwrite(path: Path, offset: int, data: bytes) -> None:
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), data, offset)


class Repair(ClusterTest):
    def start(self, osds: int, size: str = "16M") -> None:
        self.cluster.create(osds=osds, osd_size=size, osd_journal_size="1M")
        self.cluster.create_pool(pgs=2, size=osds)
        self.store = self.cluster.dir / "osd.0"

    def test_an_export_has_everything_and_leaves_out_only_what_is_damaged(self) -> None:
        self.start(osds=1, size="64M")
        cluster, dump = self.cluster, self.scratch / "dump"
        cluster.create_pool("copy", pgs=2, size=1)
        cluster.put("plain.1", b"only in a clone")
        cluster.tool("snap", "create", POOL, "before")
        original = pool_listing(LIBRARY, cluster.conf, POOL, "fill")
        cluster.put("victim", b"victim!!" * 20000)
        self.assertIn("locked", cluster.offline(0, "--fsck", status=75))
        cluster.kill("osd.0")
        self.assertIn("pool 1: 113 objects in 2 PGs", cluster.offline(0, "--fsck"))

        block = self.store / "block"
        overwrite(block, block.read_bytes().index(b"victim!!" * 16000, 1 << 20), b"?")
        before = fingerprint(self.store)
        self.assertIn("object 'victim' of pool 1: blocks", cluster.offline(0, "--fsck", status=1))
        said = cluster.offline(0, "--export", 1, dump, status=1)
        self.assertIn("'victim' of pool 1 cannot be read", said)
        self.assertIn("1 clones are left out", said)
        self.assertIn("exists", cluster.offline(0, "--export", 1, dump, status=1))
        self.assertIn("no PG of pool 7", cluster.offline(0, "--export", 7, "-", status=1))
        self.assertIn("by its number", cluster.offline(0, "--export", POOL, "-", status=1))
        self.assertIn("takes POOL FILE", cluster.offline(0, "--export", 1, status=2))
        self.assertEqual(fingerprint(self.store), before)

        cluster.up()
        cluster.tool("pool", "restore", "copy", dump)
        self.assertEqual(pool_listing(LIBRARY, cluster.conf, "copy"), original)

    def test_a_store_that_has_lost_something_says_so_and_is_rebuilt(self) -> None:
        self.start(osds=2)
        cluster, older = self.cluster, self.scratch / "older"

        def put_back(name: str) -> None:
            shutil.rmtree(self.store / name)
            shutil.copytree(older / name, self.store / name)

        def cut_the_log() -> None:
            os.truncate(max(self.store.glob("index/*.log")), 10)

        for damage, cause in (
                (cut_the_log, "index has lost its latest changes"),
                (lambda: put_back("index"), "or is an older copy"),
                (lambda: put_back("."), "is an older copy: it has run"),
                (lambda: shutil.rmtree(self.store / "index"), "index is missing"),
                (lambda: overwrite(self.store / "block", 30, bytes(2 * BLOCK - 30)),
                 "no valid superblock")):
            cluster.stop("osd.0")
            shutil.rmtree(older, ignore_errors=True)
            shutil.copytree(self.store, older, ignore=shutil.ignore_patterns("set-aside.*"))
            cluster.start("osd.0")
            cluster.wait_clean()
            objects = {name: os.urandom(30000) for name in map(str, range(80))}
            cluster.store(objects)  # laps the journal, so there is a checkpoint
            cluster.kill("osd.0")
            damage()
            said = refusal("cluster", "start", cluster.dir, "osd.0")
            self.assertIn(cause, said)
            self.assertIn("--rebuild", said)
            if damage is cut_the_log:
                self.assertIn(cause, cluster.offline(0, "--fsck", status=1))
                self.assertIn("can be restored", cluster.offline(0, "--export", 1, "-", status=1))
            run(TOOL, "cluster", "rebuild", cluster.dir, "osd.0")
            cluster.wait_clean()

        self.assertIn("is running", refusal("cluster", "rebuild", cluster.dir, "osd.0"))
        self.assertIn("index is missing", cluster.offline(
            0, f"--set=osd_data={self.store}/set-aside.2", "--fsck", status=1))
        cluster.tool("pool", "set", POOL, "min_size", 1)
        cluster.stop("osd.1")
        self.assert_same_files(cluster.fetch_all(), objects)

    def test_no_byte_of_a_newer_or_foreign_store_changes(self) -> None:
        self.start(osds=1)
        cluster, block, mark = self.cluster, self.store / "block", self.store / "index/TENURE"
        cluster.put("object", b"kept")
        cluster.kill("osd.0")
        superblock, marking = block.read_bytes()[:BLOCK], mark.read_bytes()

        def expect_refusal(cause: str) -> None:
            before = fingerprint(self.store)
            for words in ((), ("--fsck",), ("--export", 1, "-"), ("--rebuild",)):
                self.assertIn(cause, cluster.offline(0, *words, status=1))
            self.assertEqual(fingerprint(self.store), before)

        newer = superblock[:16] + struct.pack("<I", 2) + superblock[20:-4]
        overwrite(block, 0, newer + struct.pack("<I", crc32c(newer)))
        expect_refusal("has a newer format")
        overwrite(block, 0, superblock)
        mark.write_bytes(marking.replace(b"1", b"2"))
        expect_refusal("newer version")
        mark.write_bytes(marking)
        self.assertIn("belongs to osd.0", cluster.offline(5, f"--set=osd_data={self.store}",
                                                          "--rebuild", status=1))
        block.symlink_to(block.rename(self.scratch / "device"))
        self.assertIn("cannot be set aside", cluster.offline(0, "--rebuild", status=1))
        cluster.up()
        self.assertEqual(cluster.get("object"), b"kept")


if __name__ == "__main__":
    main()
