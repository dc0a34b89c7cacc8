#!/usr/bin/env python3
"""Recovery under the scheduler: shares, settings, files, and the loss of the resource manager."""
from __future__ import annotations

import time
from ctypes import CDLL, byref, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from harness import BUILD, ClusterTest, main, until

SAMPLES = Path(__file__).parents[2] / "doc/samples"
# Shares are whole containers, of which an OSD has about 32. These capacities hold 27 and 9.
OPS, BYTES = 1030, 24 << 20
LOW_CAPACITY: dict[str, Any] = {
    "osd_recovery_disk_ops": OPS, "osd_recovery_disk_bytes": BYTES,
    "osd_recovery_network_bytes": BYTES, "osd_recovery_max_chunk": "64K",
    "osd_async_recovery_min_cost": 10, "mon_container_term": "200ms"}


def objects(count: int, size: int) -> dict[str, bytes]:
    return {f"o{i}": (b"%8d" % i) * (size // 8) for i in range(count)}


class Behind(ClusterTest):
    def fall_behind(self, pools: dict[str, dict[str, bytes]], pgs: int = 2,
                    **options: object) -> None:
        """osd.1 misses all of the pools' objects, and stays down."""
        cluster = self.cluster
        cluster.create(1, 2, **options)
        for pool in pools:
            cluster.create_pool(pool, pgs=pgs, size=2)
        cluster.stop("osd.1")
        for pool, contents in pools.items():
            cluster.store(contents, pool)

    def apps(self) -> list[dict[str, Any]]:
        return list(self.cluster.report("sched", "apps")["apps"])

    def status(self) -> Any:
        return self.cluster.report("recovery", "status")

    def done(self) -> int:
        return sum(app["objects_done"] for app in self.apps())


class Shares(Behind):
    def work_done(self) -> tuple[float, float]:
        """Each pool's, in seconds' worth of its dominant resource."""
        apps = self.apps()
        return (sum(app["objects_done"] for app in apps if app["pool"] == "tiny") / OPS,
                sum(app["bytes_done"] for app in apps if app["pool"] == "large") / BYTES)

    def ratio_of_shares(self) -> float:
        """Over some two seconds of work, once the containers have been shared out anew."""
        def after(seconds: float) -> tuple[float, float]:
            goal = sum(self.work_done()) + seconds
            until(lambda: sum(self.work_done()) >= goal, "work is done")
            return self.work_done()

        first, last = after(1), after(3)
        tiny, large = last[0] - first[0], last[1] - first[1]
        print(f"tiny {tiny:.2f} s of its resource, large {large:.2f} s: {tiny / large:.2f}")
        return tiny / large

    def test_dominant_shares_are_equal_and_follow_the_weights(self) -> None:
        self.fall_behind({"tiny": objects(9000, 4096), "large": objects(128, 1 << 20)},
                         **LOW_CAPACITY)
        began = time.monotonic()
        self.cluster.start("osd.1")
        self.assertAlmostEqual(self.ratio_of_shares(), 1, delta=0.1)
        queues = {row["queue"]: row for row in self.cluster.report("sched", "queues")["queues"]}
        self.assertEqual(queues["root.tiny"]["dominant"], "disk_ops")
        self.assertEqual(queues["root.large"]["dominant"], "disk_bytes")

        self.cluster.tool("sched", "set", "first.weight=3")
        self.cluster.tool("pool", "set", "tiny", "queue", "first")
        self.assertAlmostEqual(self.ratio_of_shares(), 3, delta=0.3)
        self.assertLess(max(self.work_done()), time.monotonic() - began, "a capacity is exceeded")


class Settings(Behind):
    def test_f23_a_setting_applies_and_status_names_what_limits_recovery(self) -> None:
        cluster = self.cluster
        self.fall_behind({"data": objects(3000, 512)}, pgs=16)
        self.assertIn("weight cannot be 'x'", cluster.refusal("sched", "set", "data.weight=x"))
        cluster.tool("sched", "set", "data.maximum=disk_ops=400")
        began = time.monotonic()
        cluster.start("osd.1")

        status = until(lambda: (now := self.status())["objects_per_second"] > 20 and now, "moving")
        # Each object counts on both OSDs.
        self.assertLess(self.done(), 200 * (time.monotonic() - began))
        self.assertEqual(status["limited_by"], "queues")
        self.assertGreater(status["objects_left"], 1500)
        self.assertGreater(status["seconds_left"], 5)
        self.assertIn("queue root.data is at its maximum", [pg["reason"] for pg in status["pgs"]])
        for words in ("recovery status", "sched queues", "sched apps", "sched containers"):
            self.assertRegex(cluster.tool(*words.split()).decode(), "dominant.*\n.")

        cluster.tool("sched", "reset")
        cluster.wait_clean()
        until(lambda: not self.status()["jobs"], "the jobs have ended")
        history = cluster.report("sched", "history")["history"]
        self.assertEqual(sum(job["objects_done"] for job in history), 3000)
        self.assertEqual(cluster.report("sched", "containers")["count"], 0)

    def test_rejected_work_runs_at_the_minimum_and_raises_a_health_check(self) -> None:
        cluster = self.cluster
        self.fall_behind({"data": objects(1000, 512)})
        cluster.tool("sched", "set", "rules=specified:nocreate,reject")
        cluster.start("osd.1")
        until(lambda: b"the placement rules reject it" in cluster.tool("health"), "it is noticed")
        until(lambda: self.done() > 20, "it runs all the same")
        self.assertEqual(cluster.report("sched", "containers")["count"], 0)
        cluster.tool("sched", "load", SAMPLES / "fair-scheduler.xml")
        cluster.wait_clean()
        until(lambda: b"HEALTH_OK" in cluster.tool("health"), "the check has cleared")

    def test_a_file_is_loaded_whole_or_not_at_all_and_outlasts_the_monitors(self) -> None:
        cluster = self.cluster
        cluster.create(1, 1)
        cluster.tool("sched", "load", SAMPLES / "capacity-scheduler.xml")
        loaded = cluster.report("sched", "config")
        self.assertEqual(loaded["queues"][1], {"queue": "root.prod", "settings": {"capacity": 40}})
        bad = self.scratch / "bad.xml"
        bad.write_text("<allocations>\n<queue name='a'/>\n<queue/>\n</allocations>")
        self.assertIn("line 3: <queue> needs a name", cluster.refusal("sched", "load", bad))
        self.assertIn("add up to 100%", cluster.refusal("sched", "set", "prod.capacity=41"))
        cluster.down()
        cluster.up()
        self.assertEqual(cluster.report("sched", "config"), loaded)


class Deltas(Behind):
    def test_only_the_changed_part_of_an_object_is_copied(self) -> None:
        cluster = self.cluster
        cluster.create(1, 2)
        cluster.create_pool(pgs=1, size=2)
        cluster.put("big", bytes(range(256)) * (1 << 14))
        cluster.stop("osd.1")
        library, handle, pool = CDLL(str(BUILD / "lib/libtenure.so")), c_void_p(), c_void_p()
        self.assertEqual([library.rados_create(byref(handle), None),
                          library.rados_conf_read_file(handle, bytes(cluster.conf)),
                          library.rados_connect(handle),
                          library.rados_ioctx_create(handle, b"data", byref(pool)),
                          library.rados_append(pool, b"big", b"end", c_size_t(3))], [0] * 5)
        library.rados_ioctx_destroy(pool)
        library.rados_shutdown(handle)
        cluster.start("osd.1")
        cluster.wait_clean()
        job = until(lambda: cluster.report("sched", "history")["history"], "it has ended")[0]
        self.assertTrue(3 <= job["bytes_done"] <= 68 << 10, job)
        cluster.stop("osd.0")
        self.assertEqual(cluster.get("big"), bytes(range(256)) * (1 << 14) + b"end")


class Losses(Behind):
    def test_recovery_goes_on_without_the_resource_manager(self) -> None:
        def missing() -> int:
            return sum(pg["missing"] for pg in cluster.pgs())

        cluster = self.cluster
        self.fall_behind({"data": objects(1200, 512)}, osd_recovery_disk_ops=300,
                         osd_recovery_min_ops=300, osd_async_recovery_min_cost=0)
        cluster.start("osd.1")
        until(lambda: self.done() > 0, "recovery has begun")
        self.assertGreater(missing(), 900)
        cluster.kill("mon.a")
        # The grants that were given run out after 450 objects. Only the minimum can do the rest.
        until(lambda: "".join(cluster.logs().values()).count("is recovered") == 2, "it is done")
        cluster.start("mon.a")
        cluster.wait_clean()
        self.assertEqual(cluster.report("sched", "containers")["count"], 0)


if __name__ == "__main__":
    main()
