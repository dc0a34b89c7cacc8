#!/usr/bin/env python3
"""Pool snapshots through the tool: what they keep, what they cost, and that the space returns."""
from __future__ import annotations

import os

from harness import POOL, ClusterTest, main, until

MIB = 1 << 20


class Snapshots(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        self.cluster.create()
        self.cluster.create_pool(pgs=2)

    def snap(self, verb: str, *words: str) -> bytes:
        return self.cluster.tool("snap", verb, POOL, *words,
                                 *(["--yes"] if verb in ("rm", "rollback") else []))

    def get_at(self, snap: str, name: str) -> bytes:
        return self.cluster.tool("get", POOL, name, "-", "--snap", snap)

    def await_usage(self, objects: int, mib_per_osd: int) -> None:
        def holds() -> bool:
            usage = self.cluster.report("status")["pgmap"]
            return (usage["num_objects"], usage["bytes_used"] // 3 // MIB) == (objects, mib_per_osd)
        until(holds, f"{objects} objects in {mib_per_osd} MiB")

    def test_clones_are_recovered_and_outlive_their_primary(self) -> None:
        self.cluster.put("kept", b"old")
        self.snap("create", "monday")
        self.assertIn("already exists", self.cluster.refusal("snap", "create", POOL, "monday"))
        self.assertIn(b" monday\n", self.snap("ls"))
        primary = self.cluster.primary_of("kept")
        self.cluster.stop(f"osd.{primary}")
        self.cluster.tool("rm", POOL, "kept")
        self.cluster.put("later", b"new")
        self.cluster.start(f"osd.{primary}")
        self.cluster.wait_clean()
        self.assertEqual(self.cluster.primary_of("kept"), primary)
        self.assertEqual(self.cluster.tool("ls", POOL), b"later\n")
        self.assertEqual(self.get_at("monday", "kept"), b"old")
        for words in (["rollback", POOL, "monday", "later"], ["rm", POOL, "monday"]):
            self.assertRegex(self.cluster.refusal("snap", *words, status=2), "destroys.*--yes")
        self.snap("rollback", "monday", "kept", "later")
        self.assertEqual(self.cluster.fetch_all(), {"kept": b"old"})
        self.assertIn("no snapshot 'friday'",
                      self.cluster.refusal("snap", "rollback", POOL, "friday", "kept"))

    def test_clones_share_blocks_and_are_trimmed(self) -> None:
        data = os.urandom(8 * MIB)
        self.cluster.put("large", data)
        for name in "abc":
            self.snap("create", name)
            self.snap("rollback", name, "large")
        self.cluster.tool("rm", POOL, "large")
        self.await_usage(objects=3, mib_per_osd=8)
        self.snap("rm", "a")
        self.snap("rm", "c")
        self.await_usage(objects=1, mib_per_osd=8)
        self.assertEqual(self.get_at("b", "large"), data)
        self.snap("rm", "b")
        self.await_usage(objects=0, mib_per_osd=0)


if __name__ == "__main__":
    main()
