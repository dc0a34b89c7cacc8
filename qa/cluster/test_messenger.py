"""Real daemons over the tree and over shared memory, and measuring their links."""
from pathlib import Path

from crowd import crowd, run_stage
from harness import ClusterTest, main, numbered_objects

HEADS = (2, 3)  # of the even and the odd among five OSDs


class Tree(ClusterTest):
    def test_a_cluster_larger_than_its_fanout_survives_the_death_of_relays(self) -> None:
        objects = numbered_objects(20)
        self.cluster.create(osds=5, mon_tree_fanout=2, log_level="debug")
        self.cluster.create_pool()
        self.cluster.store(objects)
        logs = "".join(self.cluster.logs().values())
        for message in "tree_maps", "tree_reports":
            self.assertRegex(logs, rf"to osd\.\d+@\d+: {message} ")
        for head in HEADS:
            self.cluster.kill(f"osd.{head}")
            self.cluster.wait_down(head)
            self.cluster.tool("osd", "out", head)
            self.cluster.wait_clean()
        self.assert_same_files(self.cluster.fetch_all(), objects)


class SharedMemory(ClusterTest):
    def channels_of(self, daemon: str) -> int:
        return Path(f"/proc/{self.cluster.pid(daemon)}/maps").read_text().count("tenure-channel")

    def test_a_cluster_serves_and_fails_over_through_shared_memory(self) -> None:
        objects = numbered_objects(20) | {"large": bytes(range(256)) * 20000}
        self.cluster.create(ms_local_channel="true")
        self.cluster.create_pool()
        self.cluster.store(objects)
        self.assertGreaterEqual(self.channels_of("osd.0"), 3)
        self.cluster.kill("osd.1")
        self.cluster.wait_dead(1)
        self.assert_same_files(self.cluster.fetch_all(), objects)

    def test_a_crowd_beyond_the_rings_memory_is_served_by_tcp(self) -> None:
        self.cluster.create(osds=1, ms_local_channel="true", osd_memory_target="128M")
        self.cluster.create_pool(size=1)
        with crowd(self.cluster, 20, 1 << 20) as clients:
            run_stage(self.cluster, clients, "written")
            self.assertIn(self.channels_of("osd.0"), range(2, 128 // 16 + 1))


class BenchNet(ClusterTest):
    def measure(self, *words: str) -> list[dict[str, float]]:
        rows: list[dict[str, float]]
        rows = self.cluster.report("bench", "net", "--time", "20ms", *words)["sizes"]
        return rows

    def test_it_measures_between_any_two_daemons_and_shows_a_slow_link(self) -> None:
        self.cluster.create(mons=3)
        for pair in ("osd.0", "osd.1"), ("osd.0", "mon.b"), ("mon.c", "osd.2"), ("mon.a", "mon.c"):
            rows = self.measure(*pair, "1", "2M")
            self.assertEqual([row["size"] for row in rows], [1, 2 << 20])
            self.assertGreater(rows[1]["bytes_per_second"], rows[0]["bytes_per_second"])
        self.assertRegex(self.cluster.tool("bench", "net", "osd.1", "osd.2", "--time", "1ms"),
                         rb"round trip.*\n( +[\d.]+ \w+ +[\d.]+ us .*/s\n){5}$")
        self.cluster.fault("delay", "osd.0", "osd.1", "--delay", "20ms")
        self.assertGreaterEqual(self.measure("osd.0", "osd.1", "64")[0]["round_trip_us"], 40000)

    def test_it_says_why_it_cannot(self) -> None:
        self.cluster.create(osds=2)
        for words, status, cause in ((["osd.0", "disk"], 2, "osd.N or mon.X"),
                                     (["osd.0", "osd.0"], 2, "different"),
                                     (["osd.0", "osd.1", "17M"], 2, "a size is from"),
                                     (["osd.0", "osd.1", "--time", "1h"], 2, "at most 10s"),
                                     (["osd.0", "mon.b"], 1, "no such monitor"),
                                     (["osd.0", "osd.7"], 1, "no such daemon"),
                                     (["mon.a", "osd.7"], 1, "no such daemon"),
                                     (["osd.7", "osd.0"], 1, "not up")):
            self.assertIn(cause, self.cluster.refusal("bench", "net", *words, status=status))
        keyring = self.cluster.conf.with_name("writer.keyring")
        self.cluster.tool("auth", "create", "client.writer", keyring,
                          "mon", "allow rw", "osd", "allow rwx")
        for daemon in "osd.0", "mon.a":
            self.assertIn("may not administer", self.cluster.refusal(
                "-n", "client.writer", "--set", f"keyring={keyring}",
                "bench", "net", daemon, "osd.1"))


if __name__ == "__main__":
    main()
