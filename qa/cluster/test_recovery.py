#!/usr/bin/env python3
"""Copies are made again: from the log, by backfill, or by an operator's decision."""
from __future__ import annotations

import shutil
import subprocess
from itertools import takewhile
from typing import Any

from harness import (POOL, TOOL, ClusterTest, argv, background, main, next_line, numbered_objects,
                     until)

SHORT_LOG: dict[str, Any] = {"osd_min_pg_log_entries": 5, "osd_max_pg_log_entries": 10}


class Copies(ClusterTest):
    def fill(self, osds: int, size: int = 3, **options: object) -> None:
        self.cluster.create(1, osds, **options)
        self.cluster.create_pool(size=size)
        self.files = numbered_objects(400) | {"large": bytes(range(251)) * 20000}
        self.cluster.store(self.files)

    def assert_complete_alone(self, survivor: str) -> None:
        """Whatever is read then comes from that one copy."""
        self.cluster.wait_clean()
        self.cluster.tool("pool", "set", POOL, "min_size", 1)
        for daemon in self.cluster.pids():
            if daemon.startswith("osd") and daemon != survivor:
                self.cluster.stop(daemon)
        self.assert_same_files(self.cluster.fetch_all(), self.files)

    def miss_changes(self) -> None:
        self.cluster.kill("osd.2")
        changes = numbered_objects(200, "second") | {"new": b"new"}
        removed = [f"object.{i}" for i in range(300, 350)]
        self.cluster.store(changes)
        self.cluster.tool("rm", POOL, *removed)
        self.files = {name: data for name, data in (self.files | changes).items()
                      if name not in removed}
        self.cluster.start("osd.2")

    def test_an_osd_that_missed_changes_recovers_them_from_the_log(self) -> None:
        self.fill(osds=3)
        self.miss_changes()
        self.assert_complete_alone("osd.2")

    def test_an_osd_that_is_behind_the_log_is_backfilled(self) -> None:
        self.fill(osds=3, **SHORT_LOG)
        self.miss_changes()
        self.assert_complete_alone("osd.2")

    def test_a_wiped_osd_is_created_anew_and_backfilled(self) -> None:
        self.fill(osds=3, **SHORT_LOG)
        self.cluster.kill("osd.1")
        shutil.rmtree(self.cluster.dir / "osd.1")
        self.cluster.start("osd.1")
        self.assert_complete_alone("osd.1")

    def test_a_full_osd_that_returns_takes_deletes_and_then_recovers(self) -> None:
        self.cluster.up("--mons", 1, "--osd-size", "64M")
        self.cluster.create_pool(pgs=1)

        def fits(name: str, data: bytes) -> bool:
            put = argv(TOOL, "-c", self.cluster.conf, "put", POOL, name, "-")
            return subprocess.run(put, input=data, capture_output=True).returncode == 0

        names = list(takewhile(lambda name: fits(name, b"x" * 2**20), map(str, range(64))))
        self.assertGreater(len(names), 20)
        self.cluster.stop("osd.2")
        self.cluster.tool("rm", POOL, *names[:10])
        self.files = {name: name.encode() * 300_000 for name in names[10:]}
        for name, data in self.files.items():
            until(lambda: fits(name, data), "room")
        self.cluster.start("osd.2")
        self.cluster.tool("rm", POOL, names[-1])
        del self.files[names[-1]]
        self.assert_complete_alone("osd.2")

    def test_data_moves_to_added_osds_and_off_those_that_are_out(self) -> None:
        self.fill(osds=2, size=2, **SHORT_LOG)
        self.cluster.up("--osds", 4)
        self.cluster.wait_clean()
        self.assertEqual({osd for pg in self.cluster.pgs() for osd in pg["acting"]}, {0, 1, 2, 3})
        self.cluster.tool("osd", "out", 0, 1, 2)
        self.cluster.tool("osd", "in", 2)
        self.assert_complete_alone("osd.3")

    def test_an_osd_that_stays_down_is_marked_out_and_its_data_copied(self) -> None:
        self.fill(osds=4, mon_osd_down_out_interval="500ms")
        self.cluster.kill("osd.0")
        until(lambda: not self.cluster.osd(0)["in"], "it is out")
        self.assert_complete_alone("osd.3")


class LastCopy(ClusterTest):
    """osd.1 takes writes while osd.0 is down, and then fails."""

    def setUp(self) -> None:
        super().setUp()
        cluster = self.cluster
        cluster.create(osds=2, osd_recovery_disk_ops=10)
        cluster.create_pool(pgs=1, size=2)
        cluster.tool("pool", "set", POOL, "min_size", 1)
        self.pg = cluster.pgs()[0]["pgid"]
        self.old = numbered_objects(40, "old") | {"untouched": b"old"}
        self.new = numbered_objects(80, "new")
        cluster.store(self.old)
        cluster.stop("osd.0")
        cluster.store(self.new)

    def lose_the_source_during_recovery(self) -> list[str]:
        """Returns the unfound objects."""
        def has_begun() -> bool:
            pg = self.cluster.report("pg", "query", self.pg)
            return any(peer["osd"] == 0 and 0 < peer["missing"] < len(self.new)
                       for peer in pg.get("peers", []))

        # At ten objects a second, the log arrives long before most of the data.
        self.cluster.start("osd.0")
        until(has_begun, "osd.0 has recovered some objects")
        self.cluster.kill("osd.1")
        until(lambda: self.cluster.pgs()[0]["unfound"], "objects are unfound")
        listing = self.cluster.report("pg", "list-unfound", self.pg)
        self.assertEqual(listing["might_have_unfound"], [1])
        self.assertEqual(listing["num_unfound"], len(listing["objects"]))
        return [entry["name"] for entry in listing["objects"]]

    def test_f24_unfound_objects_alone_block_and_heal_when_their_osd_returns(self) -> None:
        cluster, unfound = self.cluster, self.lose_the_source_during_recovery()
        self.assertEqual(cluster.get("untouched"), b"old")
        cluster.put("another", b"written")
        overwritten = next(name for name in unfound if name in self.old)
        created = next(name for name in unfound if name not in self.old)
        for name in overwritten, created:
            self.assertRegex(cluster.refusal("get", POOL, name, "-",
                                             "--set=rados_osd_op_timeout=300ms"), "(?i)time")
        self.assertRegex(cluster.tool("health").decode(), "(?i)unfound")
        self.assertRegex(cluster.refusal("pg", "mark-unfound-lost", self.pg, "delete", status=2),
                         r"deletes [1-9]\d* unfound objects.*--yes")
        self.assertIn("osd.1",
                      cluster.refusal("pg", "mark-unfound-lost", self.pg, "delete", "--yes"))
        with background(TOOL, "-c", cluster.conf, "get", POOL, overwritten, "-") as waiting:
            cluster.start("osd.1")
            self.assertEqual(next_line(waiting).encode(), self.new[overwritten])
        cluster.wait_clean()
        self.assert_same_files(cluster.fetch_all(), self.old | self.new | {"another": b"written"})

    def give_up(self, how: str) -> list[str]:
        unfound = self.lose_the_source_during_recovery()
        self.cluster.tool("osd", "lost", 1, "--yes")
        until(lambda: not self.cluster.report("pg", "list-unfound", self.pg)["might_have_unfound"],
              "the PG has stopped waiting for osd.1")
        self.cluster.tool("pg", "mark-unfound-lost", self.pg, how, "--yes")
        return unfound

    def test_reverting_unfound_objects_brings_back_their_older_versions(self) -> None:
        unfound = self.give_up("revert")
        found = {name: data for name, data in self.new.items() if name not in unfound}
        self.assert_same_files(self.cluster.fetch_all(), self.old | found)

    def test_deleting_unfound_objects_removes_them(self) -> None:
        unfound = self.give_up("delete")
        rest = {name: data for name, data in (self.old | self.new).items() if name not in unfound}
        self.assert_same_files(self.cluster.fetch_all(), rest)

    def test_a_stale_copy_serves_nothing_until_the_newer_is_declared_lost(self) -> None:
        self.cluster.stop("osd.1")
        self.cluster.start("osd.0")
        until(lambda: "down" in self.cluster.pgs()[0]["state"], "the PG is down")
        self.assertEqual(self.cluster.report("pg", "query", self.pg)["blocked_by"], [1])
        self.cluster.refusal("get", POOL, "object.0", "-", "--set=rados_osd_op_timeout=300ms")
        self.cluster.tool("osd", "lost", 1, "--yes")
        self.assert_same_files(self.cluster.fetch_all(), self.old)


if __name__ == "__main__":
    main()
