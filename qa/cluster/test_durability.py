#!/usr/bin/env python3
"""What was acknowledged survives the loss of processes."""
from __future__ import annotations

from harness import POOL, ClusterTest, main, numbered_objects, until


class Variants(ClusterTest):
    def survive_a_crash(self, **options: object) -> None:
        files = numbered_objects(300) | {"large": bytes(range(251)) * 40000}
        self.cluster.create(1, 3, **options)
        self.cluster.create_pool()
        self.cluster.store(files)
        self.cluster.kill_all()
        self.cluster.up()
        self.assert_same_files(self.cluster.fetch_all(), files)

    def test_the_epoll_backend(self) -> None:
        self.survive_a_crash(io_backend="epoll")
        self.assertEqual(list(self.cluster.report("status")["io_backends"]), ["epoll"])

    def test_crc_mode(self) -> None:
        self.survive_a_crash(ms_mode="crc")
        self.assertEqual(self.cluster.report("stat", POOL, "large", "--set=ms_mode=secure")["size"],
                         251 * 40000)


class Monitors(ClusterTest):
    def kill_leader(self) -> str:
        leader = f"mon.{self.cluster.report('status')['monmap']['leader']}"
        self.cluster.kill(leader)
        return leader

    def test_losing_a_minority_loses_nothing_and_a_majority_stops_changes(self) -> None:
        cluster = self.cluster
        cluster.create(mons=5, mon_election_timeout="500ms")
        lost = []
        for pool in "first", "second":
            cluster.create_pool(pool)
            cluster.put("object", pool.encode(), pool)
            lost.append(self.kill_leader())
        cluster.create_pool("third")
        cluster.stop("osd.0")
        cluster.wait_dead(0)
        self.assertEqual(cluster.report("status")["health"]["status"], "HEALTH_WARN")

        self.kill_leader()
        self.assertIn("cannot connect", cluster.refusal("pool", "create", "fourth",
                                                        "--set=client_mount_timeout=1"))
        cluster.start(lost[0])
        self.assertEqual([pool["pool_name"] for pool in cluster.report("pool", "ls")],
                         ["first", "second", "third"])
        self.assertEqual(cluster.get("object", "second"), b"second")
        cluster.up()
        until(lambda: cluster.tool("health") == b"HEALTH_OK\n", "all is well")

    def test_f16_cold_start_in_any_order(self) -> None:
        cluster, files = self.cluster, numbered_objects(50)
        cluster.create(mons=3)
        cluster.create_pool()
        cluster.store(files)
        for stop, order in [(cluster.down, "osd.2 osd.0 osd.1 mon.c mon.a mon.b"),
                            (cluster.kill_all, "mon.b osd.1 mon.c osd.0 osd.2 mon.a")]:
            stop()
            monitors = 0
            for daemon in order.split():
                cluster.start(daemon)
                monitors += daemon.startswith("mon")
                if monitors >= 2:
                    self.assertEqual(cluster.report("status")["osdmap"]["num_osds"], 3)
            cluster.wait_clean()
            self.assert_same_files(cluster.fetch_all(), files)


if __name__ == "__main__":
    main()
