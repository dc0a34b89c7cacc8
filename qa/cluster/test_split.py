#!/usr/bin/env python3
"""A pool gets more PGs while it serves."""
from __future__ import annotations

from collections import Counter

from harness import POOL, main, numbered_objects, until
import test_failover


class Split(test_failover.WitnessTest):
    def test_pgs_split_under_load_and_on_an_osd_that_was_away(self) -> None:
        self.cluster.create(osds=4)
        self.cluster.create_pool(pgs=2)
        objects = numbered_objects(300)
        self.cluster.store(objects)
        with self.witnessed():
            self.cluster.tool("pool", "set", POOL, "pgs", 5)
            self.cluster.kill("osd.1")
            self.cluster.tool("pool", "set", POOL, "pgs", 16)
            self.cluster.start("osd.1")
        self.assertEqual(len(self.cluster.pgs()), 16)
        stored = self.cluster.fetch_all()
        self.assert_same_files({name: stored[name] for name in objects}, objects)
        self.assertIn("never merge", self.cluster.refusal("pool", "set", POOL, "pgs", 8))

    def test_each_part_comes_to_count_its_own_objects(self) -> None:
        self.cluster.create()
        self.cluster.create_pool(pgs=1)
        objects = numbered_objects(30)
        self.cluster.store(objects)
        self.cluster.tool("pool", "set", POOL, "pgs", 3)
        self.cluster.wait_clean()
        counts = Counter(self.cluster.report("osd", "map", POOL, name)["pgid"] for name in objects)
        self.assertGreater(len(set(counts.values())), 1)
        until(lambda: {pg["pgid"]: pg["objects"] for pg in self.cluster.pgs()} == counts,
              "the counts are exact")


if __name__ == "__main__":
    main()
