#!/usr/bin/env python3
"""OSDs are drained, balanced, restarted and replaced while clients work."""
from __future__ import annotations

import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from xml.etree import ElementTree

from harness import (BUILD, POOL, TOOL, ClusterTest, argv, background, main, next_line,
                     numbered_objects, until)

# A busy machine must not make an OSD look dead: that would degrade PGs by itself.
PATIENT = {"osd_heartbeat_grace": "10s", "read_lease_interval": "5s"}


class Maintenance(ClusterTest):
    def fill(self, osds: int, pgs: int, **options: object) -> None:
        self.cluster.create(1, osds, **(PATIENT | options))
        self.cluster.create_pool(pgs=pgs)
        self.files = numbered_objects(600)
        self.cluster.store(self.files)

    @contextmanager
    def load(self) -> Iterator[None]:
        """No call fails and no read is wrong, and afterwards everything is still there."""
        with background(BUILD / "qa/cluster/witness", self.cluster.conf, POOL, 600, 12) as witness:
            self.assertEqual(next_line(witness), "running")
            yield
            witness.terminate()
            self.assertEqual(witness.wait(), 0, list(iter(lambda: next_line(witness), "")))
        found = self.cluster.fetch_all()
        self.assert_same_files({name: found[name] for name in self.files}, self.files)

    def never_degraded(self, *words: object) -> str:
        """Returns the states that PGs were seen in."""
        seen: set[str] = set()
        with background(TOOL, "-c", self.cluster.conf, *words) as tool:
            while tool.poll() is None:
                seen.update(pg["state"] for pg in self.cluster.pgs())
            self.assertEqual(tool.returncode, 0)
        self.assertTrue([state for state in seen if "remapped" in state], seen)
        self.assertFalse([state for state in seen if "degraded" in state])
        return " ".join(seen)

    def copies(self) -> Counter[int]:
        return Counter(osd for pg in self.cluster.pgs() for osd in pg["acting"])

    def succeeds(self, *words: object) -> bool:
        command = argv(TOOL, "-c", self.cluster.conf, *words)
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    def test_a_drain_and_a_balance_degrade_nothing(self) -> None:
        cluster, chart = self.cluster, self.scratch / "chart.svg"
        # The logs of about half of the PGs are whole, and the others need a backfill.
        self.fill(osds=6, pgs=48, osd_recovery_disk_ops=300, osd_min_pg_log_entries=6)
        held = self.copies()[2]
        until(lambda: sum(pg["objects"] for pg in cluster.pgs()) == len(self.files), "reported")
        plan = cluster.report("osd", "drain", 2, "--dry-run", "--chart", chart)
        self.assertEqual(plan["pg_copies"], held)
        self.assertEqual(plan["bytes"],
                         sum(pg["bytes"] for pg in cluster.pgs() if 2 in pg["acting"]))
        self.assertGreater(plan["seconds"], 0.5)
        self.assertIn("on osd.2", "".join(ElementTree.parse(chart).getroot().itertext()))
        self.assertTrue(cluster.osd(2)["in"])
        self.assertIn("short of a copy", cluster.refusal("osd", "safe-to-destroy", 2))
        with self.load():
            states = self.never_degraded("osd", "drain", 2)
            self.assertNotIn(2, self.copies())
            cluster.tool("osd", "safe-to-destroy", 2)
            self.assertGreater(cluster.report("balance", "--dry-run")["pg_copies"], 0)
            states += " " + self.never_degraded("balance")
        self.assertIn("recovering", states)
        self.assertIn("backfilling", states)
        for copies in self.copies().values():
            self.assertLess(abs(copies - 48 * 3 / 5), 1)
        self.assertEqual(cluster.report("balance", "--dry-run")["pg_copies"], 0)

    def test_a_rolling_restart_and_new_sizes_cause_no_error(self) -> None:
        cluster = self.cluster
        self.fill(osds=4, pgs=8, read_lease_interval="1s")
        cluster.tool("osd", "set", "noout")
        self.assertIn("OSD_NOOUT", cluster.report("health")["checks"])
        with self.load():
            for osd in range(4):
                until(lambda: self.succeeds("osd", "ok-to-stop", osd), f"osd.{osd} may stop")
                cluster.stop(f"osd.{osd}")
                cluster.wait_down(osd)
                self.assertIn("min_size", cluster.refusal("osd", "ok-to-stop", *range(4)))
                cluster.start(f"osd.{osd}")
            cluster.tool("osd", "unset", "noout")
            cluster.tool("pool", "set", POOL, "size", 4)
            cluster.wait_clean()
            self.assertRegex(cluster.refusal("pool", "set", POOL, "size", 1, status=2),
                             r"all but one copy .*\d{3} objects.*--yes")
            cluster.tool("pool", "set", POOL, "size", 2)
            cluster.wait_clean()
        self.assertEqual(sum(self.copies().values()), 16)

    def test_an_osd_is_replaced_and_another_removed(self) -> None:
        cluster = self.cluster
        self.fill(osds=4, pgs=8)
        cluster.kill("osd.1")
        cluster.wait_dead(1)
        self.assertRegex(cluster.refusal("osd", "replace", 1, status=2), "PGs .*--yes")
        cluster.tool("osd", "replace", 1, "--yes")
        self.assertIn("retired", cluster.refusal("cluster", "start", cluster.dir, "osd.1"))
        shutil.rmtree(cluster.dir / "osd.1")
        cluster.start("osd.1")
        cluster.wait_clean()

        self.assertIn("is up", cluster.refusal("osd", "rm", 3))
        cluster.tool("osd", "drain", 3)
        self.assertIn("would lose a copy", cluster.refusal("osd", "drain", 0))
        cluster.stop("osd.3")
        cluster.wait_down(3)
        cluster.tool("osd", "rm", 3)
        cluster.down()
        cluster.up()
        self.assertEqual([osd["osd"] for osd in cluster.report("osd", "dump")["osds"]], [0, 1, 2])
        self.assert_same_files(cluster.fetch_all(), self.files)

        shutil.rmtree(cluster.dir / "osd.3")
        cluster.start("osd.3")
        cluster.wait_clean()
        self.assertIn(3, self.copies())
        self.assert_same_files(cluster.fetch_all(), self.files)


if __name__ == "__main__":
    main()
