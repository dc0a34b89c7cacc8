#!/usr/bin/env python3
"""What an operator sees: status, the log, why, slow requests, metrics and bench."""
from __future__ import annotations

import json
import re
import signal
from urllib.error import HTTPError

from harness import POOL, TOOL, ClusterTest, background, main, next_line, until
from web import AWKWARD_NAME, fetch


class Waits(ClusterTest):
    def why(self, *subject: str) -> str:
        return "\n".join(self.cluster.report("why", *subject)["waits_for"])

    def test_why_and_slow_name_the_peer_whose_grant_is_missing(self) -> None:
        cluster = self.cluster
        cluster.create(osd_heartbeat_grace="200s", mon_osd_report_timeout="200s",
                       osd_slow_request_time="100ms")
        cluster.create_pool(pgs=1)
        cluster.put("o", b"data")
        until(lambda: b"It waits for nothing" in cluster.tool("why", POOL, "o"), "all is calm")
        primary, frozen, _ = cluster.pgs()[0]["acting"]
        cluster.send(f"osd.{frozen}", signal.SIGSTOP)
        until(lambda: f"lease grant from osd.{frozen}" in self.why("1.0"), "the PG is laggy")
        with background(TOOL, "-c", cluster.conf, "get", POOL, "o", "-") as reader:
            until(lambda: cluster.report("slow")["in_flight"], "the read is slow")
            slow, = cluster.report("slow")["in_flight"]
            self.assertEqual((slow["osd"], slow["object"], slow["kind"], slow["stage"]),
                             (primary, "o", "read", "laggy"))
            self.assertIn("wait for a grant of the read lease: 1", self.why(POOL, "o"))
            self.assertNotIn("requests that wait", self.why(POOL, "another"))
            self.assertIn(b"SLOW_OPS", cluster.tool("health", "detail"))
            cluster.send(f"osd.{frozen}", signal.SIGCONT)
            self.assertEqual(next_line(reader), "data")
        until(lambda: not cluster.report("slow")["in_flight"], "it has ended")
        ended = next(each for each in cluster.report("slow")["ended"] if each["kind"] == "read")
        self.assertGreater(ended["stages"]["laggy"], 0.09)
        self.assertRegex(cluster.tool("slow").decode(), r"read .* laggy \d+\.\d+")
        metrics = fetch(cluster.report("status")["dashboard"] + "metrics")
        laggy = re.search(rf'stage_seconds_total{{osd="{primary}",stage="laggy"}} (.*)', metrics)
        self.assertGreater(float(laggy[1]), 0.09)

        cluster.send(f"osd.{primary}", signal.SIGSTOP)
        self.assertIn(f"its primary, osd.{primary}, cannot be asked", self.why("1.0"))
        self.assertIn("there is no PG 1.7", cluster.refusal("why", "1.7"))

    def test_why_names_the_down_osd_and_the_queue(self) -> None:
        cluster = self.cluster
        cluster.create(osd_recovery_disk_ops=1, osd_recovery_min_ops=1)
        cluster.create_pool(pgs=1)
        cluster.kill("osd.1")
        cluster.store({f"o{i}": b"x" for i in range(200)})
        self.assertRegex(self.why(POOL, "o1"), r"osd\.1 \(host .*\) is down since epoch")
        cluster.kill("osd.2")
        until(lambda: "there are 1, and min_size is 2" in self.why("1.0"), "it is peered")
        cluster.start("osd.2")
        cluster.start("osd.1")
        until(lambda: f"in the queue root.{POOL}" in self.why("1.0"), "it recovers")
        self.assertRegex(self.why("1.0"), r"\d+ objects wait to be recovered on osd.1")


class Monitors(ClusterTest):
    def dashboard_of(self, monitor: str) -> str:
        return re.findall(r"the dashboard is at (\S+)", self.cluster.logs()[f"mon.{monitor}"])[-1]

    def test_every_monitor_serves_and_the_log_outlives_its_leader(self) -> None:
        cluster = self.cluster
        cluster.create(mons=3)
        cluster.create_pool(AWKWARD_NAME, pgs=2)
        for i in range(5):
            cluster.put(f"o{i}", b"12345", AWKWARD_NAME)
        label = json.dumps(AWKWARD_NAME, ensure_ascii=False)
        for url in map(self.dashboard_of, "abc"):
            self.assertTrue(url.startswith("http://127.0.0.1:"))
            until(lambda: f"tenure_pool_objects{{pool={label}}} 5\n" in fetch(url + "metrics"),
                  "the objects are counted")
        counts = re.findall(r'write_seconds_bucket{osd="\d",le="\+Inf"} (\d+)',
                            fetch(url + "metrics"))
        self.assertEqual(sum(map(int, counts)), 5)
        for status, path, options in ((404, "secret", {}), (405, "", {"data": b"x"}),
                                      (403, "metrics", {"headers": {"Host": "foreign.example"}})):
            with self.assertRaises(HTTPError) as caught:
                fetch(url + path, **options)
            self.assertEqual(caught.exception.code, status)

        cluster.kill("osd.0")
        until(lambda: b"OSD_DOWN: osd.0" in cluster.tool("log"), "the log has the check")
        self.assertRegex(cluster.tool("osd", "df").decode(), r"\n0 .* down, in .*\n1 .* up, in .*%")
        tree = cluster.tool("osd", "tree").decode().splitlines()
        self.assertEqual(len({line.index("weight") for line in tree if "osd." in line}), 1)
        leader = cluster.report("status")["monmap"]["leader"]
        cluster.kill(f"mon.{leader}")
        messages = [event["message"] for event in cluster.report("log")]
        self.assertIn("osd.0 is dead", messages)
        self.assertIn(f"by command of client.admin: pool '{AWKWARD_NAME}' created", messages)
        self.assertEqual(len(cluster.report("log", 2)), 2)
        cluster.start("osd.0")
        until(lambda: b"OSD_DOWN has cleared" in cluster.tool("log"), "the new leader ends it")
        self.assertEqual(cluster.tool("log").count(b"OSD_DOWN: "), 1)

        second, last = set("abc") - {leader}
        cluster.kill(f"mon.{second}")
        until(lambda: "tenure_quorum 0" in fetch(self.dashboard_of(last) + "metrics"), "it tells")


class Load(ClusterTest):
    def test_bench_verifies_keeps_to_itself_and_shows_in_status(self) -> None:
        cluster = self.cluster
        cluster.create()
        cluster.create_pool()
        cluster.put("0", b"a user's")
        self.assertIn("nothing to read", cluster.refusal("bench", "seq", POOL, 1))
        written = cluster.report("bench", "write", POOL, "300ms", "-b", "5K", "-t", 4,
                                 "--no-cleanup")
        self.assertEqual(written["object_size"], 5120)
        self.assertLessEqual(written["p99_latency"], written["max_latency"])
        self.assertEqual(cluster.report("bench", "seq", POOL, 600)["operations"],
                         written["operations"])
        with background(TOOL, "-c", cluster.conf, "bench", "rand", POOL, 600, "-t", 1) as bench, \
                background(TOOL, "-c", cluster.conf, "status", "--watch", "--json") as watch:
            self.assertIn("cur MB/s", next_line(bench))
            until(lambda: json.loads(next_line(watch))["activity"]["read_bytes"], "status shows it")
        self.assertEqual(cluster.tool("bench", "cleanup", POOL).decode(),
                         f"Removed {written['operations'] + 1} objects\n")
        self.assertIn(b"Bandwidth (MB/sec):", cluster.tool("bench", "write", POOL, "10ms"))
        self.assertEqual(cluster.tool("bench", "cleanup", POOL), b"Removed 0 objects\n")
        self.assertEqual(cluster.get("0"), b"a user's")


if __name__ == "__main__":
    main()
