#!/usr/bin/env python3
"""`cluster up`, `start`, `down` and `fault`."""
from __future__ import annotations

import os
import shutil
import signal
import socket
from pathlib import Path

from harness import (TOOL, ClusterTest, background, contents_of, is_dead, is_running, main,
                     next_line, refusal, run, until, write_files)
from network import address, monitor_address


class Creation(ClusterTest):
    def test_the_default_cluster_has_the_documented_shape(self) -> None:
        cluster = self.add_cluster("odd $name; #'é")
        cluster.up("--osd-size", "1G")
        self.assertCountEqual(cluster.pids(), "mon.a mon.b mon.c osd.0 osd.1 osd.2".split())
        osds = cluster.report("osd", "dump")["osds"]
        self.assertEqual([(osd["up"], osd["addr"].split(":")[0]) for osd in osds],
                         [(True, address(f"osd.{number}")) for number in range(3)])
        self.assertEqual(len({osd["host"] for osd in osds}), 3)
        block = (cluster.dir / "osd.0/block").stat()
        self.assertEqual(block.st_size, 1 << 30)
        self.assertLess(block.st_blocks * 512, block.st_size / 4)
        for keyring in (cluster.dir / "keys").iterdir():
            self.assertEqual(keyring.stat().st_mode & 0o077, 0)
            if keyring.name != "mon":
                self.assertEqual(keyring.read_text().count("["), 1)

    def test_bad_flags_are_refused_before_anything_is_made(self) -> None:
        for flag, cause in [("--mons=2", "1, 3 or 5"), ("--osds=0", "--osds"),
                            ("--osds=65", "1 to 64"), ("--osd-size=lots", "osd_size"),
                            ("--set=nonsense=1", "unknown option 'nonsense'"),
                            ("--set=ms_mode=plain", "ms_mode"), ("--set=Mon Host=x", "mon_host"),
                            ("--set=rack=a\nkeyring=b", "rack")]:
            self.assertIn(cause, refusal("cluster", "up", self.cluster.dir, flag, status=2))
        self.assertFalse(self.cluster.dir.exists())

    def test_a_foreign_folder_is_refused_untouched(self) -> None:
        for files in {"thesis": b"mine"}, {"tenure.conf": b"[global]\nmon_host = 127.0.0.1:1\n"}:
            folder = write_files(self.scratch / "foreign" / str(*files), files)
            for words in ["up"], ["down"], ["start", "osd.0"], ["fault", "partition", "osd.0"]:
                self.assertIn("a local cluster", refusal("cluster", words[0], folder, *words[1:]))
            self.assertEqual(os.listdir(folder), list(files))
            self.assertEqual(contents_of(folder), files)

    def test_a_failed_creation_gives_the_reason_and_can_be_tried_differently(self) -> None:
        said = refusal("cluster", "up", self.cluster.dir, "--mons=3", "--osd-size=1M",
                       "--set=osd_journal_size=1G")
        self.assertRegex(said, r"osd\.0 could not start: .*(journal|size|small)")
        self.assertIn("being-created", os.listdir(self.cluster.dir))
        self.cluster.create(mons=1, osds=1)
        self.assertCountEqual(self.cluster.pids(), ["mon.a", "osd.0"])
        self.assertNotIn("being-created", os.listdir(self.cluster.dir))

    def test_an_interrupted_creation_is_done_afresh_by_the_next(self) -> None:
        for number, moment in enumerate(["keys", "tenure.conf", "mon.a/raft", "osd.0/block"]):
            cluster = self.add_cluster(f"attempt.{number}")
            with background(TOOL, "cluster", "up", cluster.dir, "--osd-size=1G") as first:
                while first.poll() is None and not (cluster.dir / moment).exists():
                    os.sched_yield()
            cluster.up("--osd-size=1G")
            cluster.create_pool()
            cluster.down()

    def test_a_creation_that_was_cut_off_with_half_made_stores_is_done_afresh(self) -> None:
        self.cluster.create(osds=1)
        self.cluster.kill_all()
        (self.cluster.dir / "keys/client.admin").rename(self.cluster.dir / "being-created")
        os.truncate(self.cluster.dir / "osd.0/block", 0)
        self.assertIn("interrupted", refusal("cluster", "start", self.cluster.dir, "osd.0"))
        self.cluster.create(osds=2)
        self.cluster.create_pool(size=2)

    def test_clusters_run_side_by_side_and_stop_separately(self) -> None:
        other = self.add_cluster("other")
        for cluster in self.cluster, other:
            cluster.create(osds=1)
            cluster.create_pool(size=1)
            cluster.put("name", cluster.dir.name.encode())
        self.cluster.down()
        self.assertEqual(self.cluster.pids(), {})
        self.assertEqual(other.get("name"), b"other")


class Existing(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        self.cluster.create(osds=2)

    def test_up_starts_only_what_is_stopped(self) -> None:
        before = self.cluster.pids()
        self.cluster.stop("osd.1")
        (self.cluster.dir / "run/osd.0.pid").unlink()
        self.cluster.create(osds=2)
        self.cluster.start("osd.0")
        self.assertTrue(is_running(before["osd.0"]))
        self.assertEqual(self.cluster.pid("mon.a"), before["mon.a"])
        self.assertTrue(self.cluster.osd(1)["up"])
        self.cluster.down()
        self.assertFalse(is_running(before["osd.0"]))

    def test_flags_that_contradict_the_cluster_are_refused(self) -> None:
        conf = self.cluster.conf.read_bytes()
        for flag, cause in [("--mons=3", "1 monitors"), ("--osds=1", "2 OSDs"),
                            ("--osd-size=2G", "osd_size"), ("--set=ms_mode=crc", "= secure")]:
            self.assertIn(cause, refusal("cluster", "up", self.cluster.dir, "--osds=3", flag))
        self.assertEqual(self.cluster.conf.read_bytes(), conf)
        self.assertIn("no daemon 'osd.2'", refusal("cluster", "start", self.cluster.dir, "osd.2"))

    def test_down_tells_the_monitors_before_it_stops_them_even_of_a_frozen_osd(self) -> None:
        pids = self.cluster.pids()
        self.cluster.send("osd.1", signal.SIGSTOP)
        self.cluster.down()
        self.assertFalse(any(map(is_running, pids.values())))
        self.cluster.down()
        self.cluster.start("mon.a")
        self.assertTrue(all(map(is_dead, self.cluster.report("osd", "dump")["osds"])))

    def test_a_pid_file_that_names_another_process_is_not_believed(self) -> None:
        pid_file = self.cluster.dir / "run/osd.0.pid"
        self.cluster.kill("osd.0")
        with background("cat") as bystander:
            pid_file.write_text(f"{bystander.pid}\n")
            self.cluster.up()
            self.assertIn("osd.0", self.cluster.pids())
            pid_file.write_text(f"{bystander.pid}\n")
            self.cluster.down()
            self.assertEqual(bystander.communicate(b"alive")[0], b"alive")

    def test_a_zombie_does_not_count_as_running(self) -> None:
        self.cluster.stop("osd.0")
        with background(TOOL.with_name("tenure-osd"), "-c", self.cluster.conf, "-i", 0,
                        "--ready-fd", 1) as osd:
            self.assertEqual(next_line(osd), "ready")
            os.kill(osd.pid, signal.SIGKILL)
            self.cluster.up()
            self.assertIn("State:\tZ", Path(f"/proc/{osd.pid}/status").read_text())
            self.assertNotEqual(self.cluster.pids()["osd.0"], osd.pid)

    def test_a_port_in_use_is_reported_and_nothing_is_lost(self) -> None:
        self.cluster.create_pool(size=2)
        self.cluster.put("object", b"kept")
        self.cluster.stop("mon.a")
        with until(self.take_monitor_port, "the port is free"):
            self.assertRegex(refusal("cluster", "up", self.cluster.dir),
                             "mon.a could not start: .*127.0.1.1.*in use")
        self.cluster.up()
        self.assertEqual(self.cluster.get("object"), b"kept")

    def take_monitor_port(self) -> socket.socket | None:
        try:
            return socket.create_server(monitor_address(self.cluster))
        except OSError:
            return None

    def test_a_monitor_that_lost_its_store_is_not_created_anew(self) -> None:
        self.cluster.stop("mon.a")
        shutil.rmtree(self.cluster.dir / "mon.a")
        for words in ["up", self.cluster.dir], ["start", self.cluster.dir, "mon.a"]:
            self.assertIn("forget its votes", refusal("cluster", *words))
        self.assertFalse((self.cluster.dir / "mon.a").exists())

    def test_a_delay_slows_replication_until_it_is_healed(self) -> None:
        self.cluster.create_pool(size=2)
        self.cluster.fault("delay", "osd.0", "osd.1", "--delay", "300ms")
        self.cluster.refusal("put", "data", "object", "-", "--set=rados_osd_op_timeout=300ms")
        self.cluster.fault("heal", "osd.1")
        self.assertNotIn("127.0.2", (self.cluster.dir / "run/faults").read_text())
        self.cluster.put("object", b"passes")

    def test_a_fault_that_makes_no_sense_is_refused(self) -> None:
        for words, status, cause in [("melt osd.0", 2, "melt"), ("partition", 2, "name the daemon"),
                                     ("refuse osd.0 osd.0", 2, "different"),
                                     ("partition osd.0 --delay 1", 2, "--delay"),
                                     ("delay osd.0 --delay 1h", 2, "--delay"),
                                     ("partition osd.0 osd.7", 1, "osd.7")]:
            done = run(TOOL, "cluster", "fault", self.cluster.dir, *words.split(), status=status)
            self.assertIn(cause, done.stderr.decode())


if __name__ == "__main__":
    main()
