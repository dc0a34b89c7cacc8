"""Monitors that are damaged, lost and restored; and options that are set for the cluster."""
import shutil
from pathlib import Path

from harness import (BUILD, POOL, ClusterTest, contents_of, main, numbered_objects, refusal, run,
                     until)


class Monitors(ClusterTest):
    def states(self) -> dict[str, str]:
        return {mon["name"]: mon["state"] for mon in self.cluster.report("mon", "ls")["mons"]}

    def lose(self, *monitors: str) -> None:
        for monitor in monitors:
            if monitor in self.cluster.pids():
                self.cluster.kill(monitor)
            shutil.rmtree(self.cluster.dir / monitor)

    def newest_wal(self, monitor: str) -> Path:
        return max((self.cluster.dir / monitor / "raft").glob("*.log"))

    def test_a_store_that_lost_its_last_writes_is_refused_and_rebuilt(self) -> None:
        cluster = self.cluster
        cluster.create(mons=3, osds=1)
        cluster.create_pool(size=1)
        self.assertIn("stop it first", cluster.refusal("mon", "rebuild", "b"))
        cluster.kill("mon.b")
        wal = self.newest_wal("mon.b")
        wal.write_bytes(wal.read_bytes()[:-3])
        self.assertRegex(refusal("cluster", "start", cluster.dir, "mon.b"),
                         "is damaged: the database has lost the last 1 .*mon rebuild b")
        cluster.tool("mon", "rebuild", "b")
        cluster.kill("mon.a")
        cluster.tool("pool", "create", "after", "--pgs", 1, "--size", 1)

        label = cluster.dir / "mon.a/label"
        label.write_bytes(label.read_bytes().replace(b"format 1", b"format 2", 1))
        before = contents_of(cluster.dir / "mon.a")
        self.assertIn("newer version", refusal("cluster", "start", cluster.dir, "mon.a"))
        self.assert_same_files(contents_of(cluster.dir / "mon.a"), before)

    def test_a_survivor_that_lags_gets_the_newer_maps_from_running_osds(self) -> None:
        cluster, objects = self.cluster, numbered_objects(20)
        cluster.create(mons=3, osds=2)
        cluster.stop("mon.c")
        cluster.create_pool(size=2)
        cluster.store(objects)
        self.assertIn("still runs", cluster.refusal("mon", "recover", "c", "--yes"))
        self.lose("mon.a", "mon.b")
        osds = cluster.pids()
        self.assertIn("no other monitor runs", cluster.refusal("mon", "rebuild", "c"))
        cluster.tool("mon", "recover", "c", "--yes")
        until(lambda: cluster.report("osd", "dump")["epoch"] > 1000, "the restore is complete")
        cluster.tool("mon", "rebuild", "a")
        self.assertEqual(self.states(), {"a": "following", "c": "leading"})
        self.assert_same_files(cluster.fetch_all(), objects)
        self.assertLessEqual(osds.items(), cluster.pids().items())

    def test_an_old_backup_loses_nothing_that_stopped_osds_remember(self) -> None:
        cluster, backup, objects = self.cluster, self.scratch / "backup", numbered_objects(20)
        cluster.create(osds=2)
        for name in "kept", "revoked":
            cluster.tool("auth", "create", f"client.{name}", self.scratch / name)
        cluster.tool("mon", "backup", backup)
        cluster.tool("auth", "rm", "client.revoked")
        cluster.tool("auth", "rotate", "client.admin", cluster.dir / "keys/client.admin")
        self.assertEqual(backup.stat().st_mode & 0o077, 0)
        self.assertIn("exists", cluster.refusal("mon", "backup", backup))
        cluster.create_pool(size=2)
        cluster.store(objects)
        cluster.tool("snap", "create", POOL, "then")
        cluster.put("object.0", b"later")
        cluster.down()
        self.lose("mon.a")
        self.assertIn("no peer", cluster.refusal("mon", "rebuild", "a"))

        good, bad = backup.read_bytes(), self.scratch / "bad"
        for content, cause in [(good.replace(b"format 1", b"format 7", 1), "newer version"),
                               (good[:-1], "cut short"), (good[:-1] + b"?", "checksum"),
                               (b"", "does not begin")]:
            bad.write_bytes(content)
            self.assertIn(cause, cluster.refusal("mon", "restore", bad, "--yes"))
        cluster.tool("mon", "restore", backup, "--yes")
        self.assertIn("MON_RESTORING", cluster.report("health")["checks"])
        self.assertIn("cannot change", cluster.refusal("pool", "create", "early"))
        cluster.up()
        cluster.wait_clean()
        self.assert_same_files(cluster.fetch_all(), objects | {"object.0": b"later"})
        self.assertEqual(cluster.tool("get", POOL, "object.0", "-", "--snap", "then"),
                         objects["object.0"])
        self.assertEqual([key["entity"] for key in cluster.report("auth", "ls")["auth_dump"]
                          if key["entity"].startswith("client")], ["client.admin", "client.kept"])

    def test_a_backup_that_names_no_osd_in_use_still_waits_for_one(self) -> None:
        cluster, backup = self.cluster, self.scratch / "backup"
        cluster.create(osds=1)
        cluster.stop("osd.0")
        cluster.tool("osd", "out", 0)
        cluster.tool("auth", "rm", "osd.1")
        cluster.tool("mon", "backup", backup)
        cluster.up()
        cluster.tool("osd", "in", 0)
        cluster.create_pool(size=1)
        cluster.put("kept", b"yes")
        cluster.down()
        cluster.tool("mon", "restore", backup, "--yes")
        self.assertIn("no OSD that remembers", str(cluster.report("health")["checks"]))
        cluster.tool("auth", "create", "osd.1", self.scratch / "key")
        cluster.up()
        self.assertEqual(cluster.get("kept"), b"yes")

    def test_an_osd_does_not_follow_monitors_that_went_back_in_time(self) -> None:
        cluster, store = self.cluster, self.cluster.dir / "mon.a"
        cluster.create(osds=1)
        cluster.down()
        shutil.copytree(store, self.scratch / "copy")
        cluster.up()
        cluster.create_pool(size=1)
        cluster.put("kept", b"yes")
        cluster.down()
        self.lose("mon.a")
        (self.scratch / "copy").rename(store)
        self.assertIn("maps are older", refusal("cluster", "up", cluster.dir))
        for _ in range(6):  # more epochs than were lost
            cluster.tool("osd", "set", "noout")
            cluster.tool("osd", "unset", "noout")
        self.assertIn("maps are older", refusal("cluster", "start", cluster.dir, "osd.0"))
        cluster.down()
        cluster.tool("mon", "recover", "a", "--yes")
        cluster.up()
        self.assertEqual(cluster.get("kept"), b"yes")


class Config(ClusterTest):
    def test_options_change_at_once_or_at_a_restart(self) -> None:
        cluster = self.cluster
        cluster.create(osds=1, log_max_size="64K")
        self.assertIn("did you mean log_level?",
                      cluster.refusal("config", "set", "log_levle", "debug"))
        self.assertIn("must be a time", cluster.refusal("config", "set", "osd_disk_timeout", "1G"))
        self.assertIn("edit tenure.conf", cluster.refusal("config", "set", "osd_data", "/x"))
        self.assertIn("never shown", cluster.refusal("config", "get", "key"))

        cluster.tool("config", "set", "mon-max-pg-per-osd", 4)
        self.assertIn("4", cluster.refusal("pool", "create", "big", "--pgs", 64, "--size", 1))
        cluster.tool("config", "rm", "mon_max_pg_per_osd")
        cluster.create_pool(size=1)

        self.assertIn(b"restart is needed",
                      cluster.tool("config", "set", "read_lease_interval", "1500ms"))
        self.assertEqual(cluster.report("config", "get", "read_lease_interval", "osd.0"),
                         {"name": "read_lease_interval", "value": "1.5", "source": "cluster",
                          "effect": "restart"})
        self.assertEqual(cluster.tool("config", "get", "osd_size"), b"1073741824\n")
        for daemon in "osd.0", "mon.a":
            self.assertNotIn("read_lease_interval is now", cluster.logs()[daemon])
            cluster.stop(daemon)
            cluster.start(daemon)
            self.assertIn("read_lease_interval is now 1.5", cluster.logs()[daemon])

        cluster.tool("config", "set", "log_level", "debug", "osd")
        log = cluster.dir / "log/osd.0.log"

        def has_rotated() -> bool:
            cluster.store(numbered_objects(100))
            return log.with_suffix(".log.1").exists()

        until(has_rotated, "the log has rotated")
        self.assertLess(log.with_suffix(".log.1").stat().st_size, 70 << 10)
        self.assertNotIn(" debug ", cluster.logs()["mon.a"])

    def test_one_start_takes_up_what_was_set_while_a_daemon_was_stopped(self) -> None:
        cluster = self.cluster
        cluster.create(mons=3, osds=1)
        cluster.stop("osd.0")
        cluster.stop("mon.c")
        cluster.tool("config", "set", "osd_memory_target", "96M")
        cluster.up("--osds", 2)
        for daemon in "osd.0", "osd.1", "mon.c":
            until(lambda: "osd_memory_target is now 100663296" in cluster.logs()[daemon],
                  f"{daemon} has taken it up")
        self.assertEqual(cluster.logs()["osd.1"].count("is starting"), 2)
        cluster.create_pool(size=2)

    def test_the_journal_gets_priorities_in_place_of_times(self) -> None:
        conf = self.scratch / "empty.conf"
        conf.touch()
        said = run("bash", "-c", 'JOURNAL_STREAM=$(stat -Lc %d:%i /dev/stderr) "$@"', "bash",
                   BUILD / "bin/tenure-mon", "-c", conf, "-i", "a", status=1).stderr.decode()
        self.assertRegex(said, r"^<6>mon.a is starting.*\n<3>keyring is not set\n$")


if __name__ == "__main__":
    main()
