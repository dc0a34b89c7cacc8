#!/usr/bin/env python3
"""An OSD fails under traffic. With --firewall the network's faults come from nftables."""
from __future__ import annotations

import errno
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from harness import (BUILD, PATIENCE, POOL, ClusterTest, background, is_dead, main, next_line,
                     until)
from network import MonitorRelay, cut, use_firewall_if_asked


class WitnessTest(ClusterTest):
    """The victim is osd.1, and `led` are the PGs whose primary it is."""

    @contextmanager
    def witnessed(self) -> Iterator[None]:
        """No read is stale and no write lost, torn or repeated, during the block or after it."""
        with background(BUILD / "qa/cluster/witness", self.cluster.conf, POOL, 3600) as witness:
            self.assertEqual(next_line(witness), "running")
            yield
            self.cluster.wait_clean()
            witness.send_signal(signal.SIGTERM)
            verdict = witness.communicate(timeout=2 * PATIENCE)[0].decode()
            self.assertIn(" stale=0 lost=0 torn=0 dup=0 errors=0 ", verdict)
            self.assertEqual(witness.returncode, 0)

    def create(self, **options: object) -> None:
        self.cluster.create(mons=1, osds=4, **options)
        self.cluster.create_pool(pgs=16)
        self.led = [pg["pgid"] for pg in self.cluster.pgs() if pg["acting"][0] == 1]
        self.assertTrue(self.led)

    def wait_for_traffic_without(self, osd: int) -> None:
        """Until a PG that it led has taken writes under another primary."""
        def moved_on() -> bool:
            return any(pg["pgid"] in self.led and osd not in pg["acting"] and
                       int(pg["last_update"].split("'")[0]) >= down_at for pg in self.cluster.pgs())

        down_at = self.cluster.wait_down(osd)["down_at"]
        until(moved_on, "writes go on")

    def wait_rejoined(self, osd: int) -> None:
        until(lambda: self.cluster.osd(osd)["up"], f"osd.{osd} is up again")


class Signals(WitnessTest):
    def test_f08_planned_stop_is_down_and_dead_at_once_and_nobody_waits(self) -> None:
        # With so long a lease, a PG that waited for it would take no write before the test gave up.
        self.create(read_lease_interval="60s", osd_heartbeat_grace="200s")
        with self.witnessed():
            self.cluster.stop("osd.1")
            osd = self.cluster.wait_down(1)
            self.assertEqual(osd["dead_epoch"], osd["down_at"])
            self.wait_for_traffic_without(1)
            for pg in self.led:
                self.assertNotIn("wait", self.cluster.report("pg", "query", pg)["state"].split("+"))
            self.cluster.start("osd.1")

    def test_a_crash_is_proved_by_the_free_lock_without_the_grace(self) -> None:
        self.create(read_lease_interval="60s", osd_heartbeat_grace="200s",
                    mon_osd_report_timeout="200s")
        with self.witnessed():
            self.cluster.kill("osd.1")
            self.cluster.wait_dead(1)
            self.wait_for_traffic_without(1)
            self.cluster.start("osd.1")

    def test_a_frozen_osd_is_down_but_not_dead_until_it_says_so(self) -> None:
        self.create()
        with self.witnessed():
            self.cluster.send("osd.1", signal.SIGSTOP)
            self.wait_for_traffic_without(1)
            frozen = self.cluster.osd(1)
            self.assertFalse(is_dead(frozen))
            self.cluster.send("osd.1", signal.SIGCONT)
            self.wait_rejoined(1)
            self.assertGreaterEqual(self.cluster.osd(1)["dead_epoch"], frozen["down_at"])

    def test_f03_lone_osd_paused_past_its_lease_serves_again_without_a_new_map(self) -> None:
        lease = 0.1
        self.cluster.create(osds=1, read_lease_interval=lease, mon_osd_report_timeout="200s")
        self.cluster.create_pool(pgs=1, size=1)
        self.cluster.put("object", b"kept")
        with background(BUILD / "qa/cluster/reader", self.cluster.conf, POOL) as reader:
            ask(reader, "object")
            self.assertEqual(next_line(reader), "data kept")
            epoch = self.cluster.report("osd", "dump")["epoch"]
            self.cluster.send("osd.0", signal.SIGSTOP)
            ask(reader, "object")
            time.sleep(5 * lease)
            self.cluster.send("osd.0", signal.SIGCONT)
            self.assertEqual(next_line(reader), "data kept")
        self.assertEqual(self.cluster.report("osd", "dump")["epoch"], epoch)


def ask(reader: subprocess.Popen[bytes], name: str) -> None:
    assert reader.stdin
    reader.stdin.write(f"{name}\n".encode())
    assert next_line(reader) == "sent"


class Network(WitnessTest):
    def survive(self, kind: str) -> None:
        self.create()
        with self.witnessed():
            with cut(self.cluster, kind, "osd.1"):
                self.wait_for_traffic_without(1)
                self.assertFalse(is_dead(self.cluster.osd(1)))
            self.wait_rejoined(1)

    def test_a_partitioned_osd_is_down_but_not_dead(self) -> None:
        self.survive("partition")

    def test_a_refusal_on_behalf_of_a_live_osd_does_not_make_it_dead(self) -> None:
        self.survive("refuse")

    def test_f09_firewall_reject_takes_down_the_newcomer_and_nobody_else(self) -> None:
        self.create()
        self.cluster.stop("osd.3")
        stopped_at = self.cluster.wait_dead(3)["down_at"]
        healthy = [self.cluster.osd(osd)["up_from"] for osd in range(3)]
        with self.witnessed():
            with cut(self.cluster, "refuse", "osd.3", "osd.0", "osd.1", "osd.2"):
                self.cluster.start("osd.3")
                until(lambda: self.cluster.osd(3)["down_at"] > stopped_at, "osd.3 is put down")
                until(lambda: "osd.3" in self.cluster.tool("health").decode(), "health names it")
            self.wait_rejoined(3)
        for number, up_from in enumerate(healthy):
            osd = self.cluster.osd(number)
            self.assertEqual((osd["up_from"], osd["down_at"], osd["dead_epoch"]), (up_from, 0, 0))


class DeposedPrimary(ClusterTest):
    """One client keeps its old map, and its connection to the old primary."""

    @contextmanager
    def deposed(self, confirm_reads: bool = False) -> Iterator[subprocess.Popen[bytes]]:
        self.cluster.create(read_lease_interval="500ms", osd_heartbeat_grace="1s")
        self.cluster.create_pool(pgs=1)
        self.cluster.tool("pool", "set", POOL, "confirm_reads", str(confirm_reads).lower())
        self.cluster.put("object", b"old")
        self.primary = f"osd.{self.cluster.primary_of('object')}"
        with closing(MonitorRelay(self.cluster)) as relay, \
                background(BUILD / "qa/cluster/reader", self.cluster.conf, POOL, "mon_host",
                           relay.address, "rados_osd_op_timeout", "1.5s") as reader:
            ask(reader, "object")
            self.assertEqual(next_line(reader), "data old")
            relay.close()
            with cut(self.cluster, "partition", self.primary):
                yield reader

    def test_f01_deposed_primary_gives_neither_old_data_nor_an_old_enoent(self) -> None:
        with self.deposed() as reader:
            self.cluster.store({"object": b"new", "created": b"new"})
            for name in "object", "created":
                ask(reader, name)
                self.assertEqual(next_line(reader), f"error {errno.ETIMEDOUT}")

    def thaw_with_a_read_waiting(self, reader: subprocess.Popen[bytes]) -> None:
        self.cluster.send(self.primary, signal.SIGSTOP)
        self.cluster.put("object", b"new")
        ask(reader, "object")
        self.cluster.send(self.primary, signal.SIGCONT)
        self.assertEqual(next_line(reader), f"error {errno.ETIMEDOUT}")

    def test_f02_frozen_machine_gives_no_stale_answer_when_it_thaws(self) -> None:
        with self.deposed() as reader:
            self.thaw_with_a_read_waiting(reader)

    def test_f02_frozen_machine_gives_no_stale_answer_with_confirm_reads(self) -> None:
        with self.deposed(confirm_reads=True) as reader:
            self.thaw_with_a_read_waiting(reader)


if __name__ == "__main__":
    use_firewall_if_asked()
    main()
