#!/usr/bin/env python3
"""Tenure beside a real Ceph cluster, which all of these tests share."""
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from harness import (BUILD, LIBRARY, POOL, ClusterTest, main, pool_listing, run, scratch_folder,
                     start_ceph, through_library)

HERE = Path(__file__).resolve().parent
CEPH_LIBRARY = "librados.so.2"
FIRST_SEED, LAST_SEED = map(int, os.environ.get("SEEDS", "1-6").split("-"))
OPERATIONS = 4000
CEPH_OPTIONS = {
    "osd_pool_default_size": 1, "bluestore_block_size": "2G", "paxos_propose_interval": 0.05,
    # An empty write past the end leaves a stale digest, and a later read then waits for ever.
    "osd_skip_data_digest": "true",
}


class AgainstCeph(ClusterTest):
    @classmethod
    def setUpClass(cls) -> None:
        stack = ExitStack()
        cls.addClassCleanup(stack.close)
        cls.ceph = start_ceph(stack.enter_context(scratch_folder()) / "ceph", 1, **CEPH_OPTIONS)

    def test_random_operations_give_the_same_results_and_contents(self) -> None:
        self.cluster.create()
        systems = ((CEPH_LIBRARY, self.ceph), (LIBRARY, self.cluster.conf))
        for seed in range(FIRST_SEED, LAST_SEED + 1):
            with ThreadPoolExecutor() as threads:
                theirs, ours = (future.result() for future in [
                    threads.submit(through_library, HERE / "workload.py", library, conf,
                                   f"seed-{seed}", seed, OPERATIONS) for library, conf in systems])
            self.assertGreater(len(theirs), OPERATIONS)
            for number, (expected, actual) in enumerate(zip(theirs, ours, strict=True)):
                if expected != actual:
                    place = expected[:expected.index(")")]
                    before = [line for line in theirs[:number] if line.startswith(place)][-8:]
                    self.fail("\n".join([f"seed {seed}, line {number}, after:", *before,
                                         f"Ceph:   {expected}", f"Tenure: {actual}"]))

    def test_a_pool_is_brought_over(self) -> None:
        self.cluster.create()
        self.cluster.create_pool()
        original = pool_listing(CEPH_LIBRARY, self.ceph, "old", "fill")
        self.assertGreater(len(original), 100)
        dumper = BUILD / "bin/tenure-dump-ceph"
        self.assertNotIn(bytes(BUILD), run("ldd", dumper).stdout)
        self.cluster.tool("pool", "restore", POOL, "-",
                          stdin=run(dumper, self.ceph, "old", "-").stdout)
        self.assertEqual(pool_listing(LIBRARY, self.cluster.conf, POOL), original)


if __name__ == "__main__":
    main()
