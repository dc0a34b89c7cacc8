#!/usr/bin/env python3
"""The dashboard in headless Chromium, and the metrics and alert rules before promtool.

It leaves its screenshots in the build folder.
"""
from __future__ import annotations

import html
import os
import re
from pathlib import Path

from harness import BUILD, POOL, TOOL, ClusterTest, background, main, numbered_objects, run, until
from web import AWKWARD_NAME, fetch

ALERTS = Path(__file__).resolve().parents[2] / "doc/samples/alerts.yml"
CHROMIUM = ["chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
            "--disable-background-networking", "--disable-component-update", "--disable-sync",
            "--no-proxy-server", "--hide-scrollbars", "--window-size=1280,1180",
            "--virtual-time-budget=900", *(["--no-sandbox"] if os.geteuid() == 0 else [])]


class Dashboard(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        self.cluster.create(osds=4, osd_recovery_disk_ops=20, osd_recovery_min_ops=5)
        self.cluster.create_pool(pgs=32)
        self.cluster.create_pool(AWKWARD_NAME, pgs=4)
        self.url = self.cluster.report("status")["dashboard"]

    def look(self, name: str) -> dict[str, str]:
        """What each box of the page holds."""
        page = run(*CHROMIUM, f"--user-data-dir={self.scratch / name}", "--dump-dom",
                   f"--screenshot={BUILD}/dashboard-{name}.png", self.url).stdout.decode()
        self.assertIn("<title>Tenure</title>", page)
        self.assertNotIn("<img", page)
        self.assertRegex(page, r'<p id="problem"[^>]* hidden')
        self.assertEqual(re.findall(r"NaN|undefined|Infinity|https?://", page), [])
        parts = re.split(r'\bid="(\w+)"', page)
        return dict(zip(parts[1::2], parts[2::2]))

    def test_healthy_and_in_mid_recovery(self) -> None:
        cluster = self.cluster
        self.stack.enter_context(background(TOOL, "-c", cluster.conf, "bench", "write", POOL, 600,
                                            "-b", "4K", "-t", 1))
        until(lambda: cluster.report("status")["activity"]["writes"], "there is load")
        boxes = self.look("healthy")
        self.assertIn("HEALTH_OK", boxes["status"])
        self.assertIn(html.escape(AWKWARD_NAME, quote=False), boxes["pgs"])
        self.assertEqual(boxes["pgs"].count('<rect class="good"'), 36)
        self.assertEqual(boxes["hosts"].count(">up<"), 4)
        self.assertIn("No background work", boxes["recovery"])
        for chart in "requests", "throughput", "latency":
            self.assertRegex(boxes[chart], r'<polyline class="busy" points="\d')

        cluster.kill("osd.1")
        cluster.store(numbered_objects(1500))
        cluster.start("osd.1")
        until(lambda: cluster.report("recovery", "status")["objects_per_second"], "it recovers")
        boxes = self.look("recovering")
        self.assertIn("PG_DEGRADED", boxes["health"])
        self.assertIn('<rect class="busy"', boxes["pgs"])
        self.assertRegex(boxes["recovery"], r"objects \(.*\) left in \d+ PGs")
        self.assertIn(f"root.{POOL}", boxes["queues"])
        self.assertRegex(boxes["timeline"], r'<rect class="bad"[^>]*><title>osd.1 is dead')
        self.assertIn("osd.1 is down", boxes["log"])

        metrics = fetch(self.url + "metrics")
        run("promtool", "check", "metrics", stdin=metrics.encode())
        run("promtool", "check", "rules", ALERTS)
        for name in set(re.findall(r"tenure_\w+", ALERTS.read_text())):
            self.assertRegex(metrics, rf"\n{name}[{{ ]")
        self.assertRegex(metrics,
                         rf'tenure_queue_share_ratio{{queue="root.{POOL}"}} 0?\.?[0-9]*[1-9]')


if __name__ == "__main__":
    main()
