#!/usr/bin/env python3
"""Damage to the `block` files of real OSDs: reads, scrubs, and what health says."""
from __future__ import annotations

import json
import mmap
import os
import random
import re
from pathlib import Path

from harness import (LIBRARY, POOL, TOOL, ClusterTest, main, numbered_objects, run,
                     through_library, until)
from web import fetch

BLOCK = 4096
JOURNAL_END = (16 << 20) + 2 * BLOCK  # of a store of 1G
DATA_BYTES = 64 << 20  # more than these tests use


class Integrity(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        self.random = random.Random(1)
        self.cluster.create()
        self.cluster.create_pool(pgs=4)

    def restart(self) -> None:
        """Which empties the caches."""
        self.cluster.down()
        self.cluster.up()
        self.cluster.wait_clean()

    def place_of(self, osd: int, block: bytes) -> int:
        """0 until a checkpoint has put it into the data area."""
        with open(self.cluster.dir / f"osd.{osd}/block", "rb") as file:
            with mmap.mmap(file.fileno(), JOURNAL_END + DATA_BYTES, prot=mmap.PROT_READ) as data:
                return next((at for at in range(JOURNAL_END, len(data), BLOCK)
                             if data[at:at + len(block)] == block), 0)

    def scribble(self, osd: int, offset: int, length: int) -> None:
        with open(self.cluster.dir / f"osd.{osd}/block", "r+b") as file:
            os.pwrite(file.fileno(), self.random.randbytes(length), offset)
            os.fsync(file.fileno())

    def rot(self, osd: int, data: bytes, block: int) -> None:
        place = until(lambda: self.place_of(osd, data[block * BLOCK:][:BLOCK]), "it is on the disk")
        self.scribble(osd, place + 100, 10)

    def scrub(self, *words: object) -> dict[str, int]:
        return dict(self.cluster.report(*words or ("scrub", POOL), "--deep", "--wait"))

    def checks(self) -> dict[str, object]:
        return dict(self.cluster.report("health")["checks"])

    def metric(self, name: str) -> list[str]:
        page = fetch(self.cluster.report("status")["dashboard"] + "metrics")
        return re.findall(rf'^tenure_pool_{name}{{pool="{POOL}"}} (.*)', page, re.MULTILINE)

    def inconsistent_pgs(self) -> list[str]:
        return through_library(Path(__file__).with_name("inconsistent.py"), LIBRARY,
                               self.cluster.conf, POOL)

    def test_random_bytes_over_the_data_of_a_running_osd(self) -> None:
        contents = numbered_objects(200) | {f"large.{i}": self.random.randbytes(300_000 * i + 7)
                                            for i in range(1, 9)}
        self.cluster.store(contents)
        self.cluster.put("last", last := self.random.randbytes(100))
        contents["last"] = last
        self.restart()
        until(lambda: self.place_of(0, last), "osd.0 has checkpointed")
        for _ in range(150):
            self.scribble(0, JOURNAL_END + self.random.randrange(14 << 20),
                          self.random.randrange(1, 40_000))

        self.assert_same_files(self.cluster.fetch_all(), contents)
        by_reads = until(lambda: self.cluster.report("status")["pgmap"]["num_repaired"],
                         "reads have repaired something")
        self.assertEqual(self.cluster.report("scrub", POOL, "--wait"),
                         {"objects": len(contents), "errors": 0, "repaired": 0})
        first = self.scrub()
        self.assertEqual(first["objects"], len(contents))
        self.assertGreater(first["errors"], 0)
        self.assertEqual(first["repaired"], first["errors"])
        self.assertEqual(self.scrub(), {"objects": len(contents), "errors": 0, "repaired": 0})
        until(lambda: self.cluster.report("status")["pgmap"]["num_repaired"]
              >= by_reads + first["repaired"], "status counts every repair")
        self.assertEqual(self.checks(), {})

        self.cluster.tool("pool", "set", POOL, "min_size", 1)
        self.cluster.stop("osd.1")
        self.cluster.stop("osd.2")
        self.assert_same_files(self.cluster.fetch_all(), contents)

    def test_clones_share_a_bad_block_and_some_blocks_are_lost(self) -> None:
        shared, lost = self.random.randbytes(32 * BLOCK), self.random.randbytes(32 * BLOCK)
        self.cluster.store({"shared": shared, "lost\x1b": lost})
        for name in "ab":
            self.cluster.tool("snap", "create", POOL, name)
            self.cluster.tool("snap", "rollback", POOL, name, "shared", "--yes")
        self.restart()
        for osd in range(3):
            self.rot(osd, shared, osd)
            self.rot(osd, lost, 5)

        self.assertEqual(self.cluster.tool("get", POOL, "shared", "-", "--snap", "a"), shared)
        self.assertIn("nput/output error", self.cluster.refusal("get", POOL, "lost\x1b", "-"))
        failed = run(TOOL, "-c", self.cluster.conf, "scrub", POOL, "--deep", "--wait", "--json",
                     status=1)
        # Three copies each of the head and two clones, but for the one that was read.
        self.assertEqual(json.loads(failed.stdout), {"objects": 4, "errors": 11, "repaired": 8})
        self.assertEqual(self.cluster.get("shared"), shared)

        pg = self.cluster.report("osd", "map", POOL, "lost\x1b")["pgid"]
        self.assertIn(f"pg {pg} has 1", str(until(lambda: self.checks().get("OBJECT_DAMAGED"),
                                                  "health names the damage")))
        self.assertEqual([(each["name"], each["offset"], each["length"])
                          for each in self.cluster.report("pg", "list-damaged", pg)["objects"]],
                         [("lost\x1b", 5 * BLOCK, BLOCK)])
        self.assertEqual(self.inconsistent_pgs(), [pg])
        self.assertEqual(self.metric("damaged_objects"), ["1"])
        until(lambda: self.metric("repaired_copies_total") == ["9"], "the metric counts repairs")
        self.assertNotIn(b"\x1b", self.cluster.tool("pg", "list-damaged", pg))
        self.assertNotIn("\x1b", "".join(self.cluster.logs().values()))

        self.cluster.tool("snap", "rm", POOL, "a", "--yes")
        self.cluster.tool("snap", "rm", POOL, "b", "--yes")
        self.cluster.put("lost\x1b", b"anew")
        until(lambda: not self.checks(), "health is well")
        self.assertEqual(self.inconsistent_pgs(), [])
        self.assertEqual(self.cluster.get("lost\x1b"), b"anew")
        self.assertEqual(self.scrub("pg", "scrub", pg)["errors"], 0)
        self.assertIn("no PG", self.cluster.refusal("pg", "scrub", "1.99"))


if __name__ == "__main__":
    main()
