#!/usr/bin/env python3
"""The tool's command line, and its commands on pools, OSDs and PGs."""
from __future__ import annotations

import os
import re
import unittest

from harness import POOL, TOOL, ClusterTest, is_dead, main, refusal, run, until


class CommandLine(unittest.TestCase):
    def test_every_command_and_group_has_help(self) -> None:
        overview = run(TOOL, "--help").stdout.decode()
        commands = re.findall(r"^  ([a-z]+(?: [a-z-]+)?)  +[A-Z]", overview, re.MULTILINE)
        self.assertLessEqual({"cluster up", "put", "pg mark-unfound-lost"}, set(commands))
        for command in commands:
            words = command.split()
            self.assertIn(f"tenure {command} ", run(TOOL, *words, "--help").stdout.decode())
            self.assertIn(command, run(TOOL, words[0], "-h").stdout.decode())

    def test_misuse_is_named_and_gives_status_2(self) -> None:
        for words, cause in [
                ("frobnicate", "unknown command 'frobnicate'"),
                ("pool frobnicate", "unknown command 'pool frobnicate'"),
                ("status --frobnicate", "unknown option --frobnicate"),
                ("status -x", "unknown option -x"),
                ("status --pgs 3", "does not take --pgs"),
                ("pool create a --pgs", "--pgs needs a value"),
                ("put pool object", "POOL OBJECT FILE"),
                ("status extra", "usage: tenure status"),
                ("status --set ms_mod=crc", "unknown option 'ms_mod'"),
                ("status --set ms_mode", "OPTION=VALUE"),
                ("status", "TENURE_CONF")]:
            self.assertIn(cause, refusal(*words.split(), status=2))

    def test_a_missing_configuration_is_named(self) -> None:
        self.assertIn("absent.conf", refusal("-c", "absent.conf", "status"))

    def test_an_error_cannot_carry_an_escape_sequence(self) -> None:
        self.assertIn(r"\x1b[2J", refusal("\x1b[2J", status=2))

    def test_output_that_cannot_be_written_is_a_failure(self) -> None:
        run("sh", "-c", '"$0" --help >/dev/full', TOOL, status=1)


class Administration(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        self.cluster.create(osds=4)

    def test_pools_are_created_listed_changed_and_removed(self) -> None:
        cluster = self.cluster
        cluster.tool("pool", "create", "plain")
        cluster.tool("pool", "create", "pair", "--pgs", 5, "--size", 2, "--failure-domain", "osd")
        plain, pair = cluster.report("pool", "ls")
        self.assertEqual((plain["pool_name"], plain["size"], plain["min_size"]), ("plain", 3, 2))
        self.assertEqual((pair["pg_num"], pair["size"], pair["failure_domain"]), (5, 2, "osd"))
        self.assertRegex(cluster.tool("pool", "ls").decode(), r"pair +2 +\d +5 ")
        self.assertEqual(cluster.report("pool", "get", "pair", "pgs")["pg_num"], 5)

        cluster.put("object", b"kept", "pair")
        for setting, text, value in [("size", 3, 3), ("min_size", 3, 3),
                                     ("confirm_reads", "true", True)]:
            cluster.tool("pool", "set", "pair", setting, text)
            self.assertEqual(cluster.report("pool", "get", "pair", setting)[setting], value)
        cluster.wait_clean()

        self.assertIn("--yes", cluster.refusal("pool", "rm", "pair", status=2))
        self.assertEqual(cluster.get("object", "pair"), b"kept")
        cluster.tool("pool", "rm", "pair", "--yes")
        self.assertIn("no pool 'pair'", cluster.refusal("ls", "pair"))
        cluster.create_pool("pair")
        self.assertEqual(cluster.tool("ls", "pair"), b"")

    def test_bad_requests_are_named_and_change_nothing(self) -> None:
        cluster = self.cluster
        cluster.create_pool()
        before = cluster.report("pool", "ls")
        for words, status, cause in [
                ("pool create other --pgs 0", 2, "--pgs"),
                ("pool create other --size many", 2, "--size"),
                ("pool create other --pgs 2000000000", 1, "pg"),
                ("pool create other --failure-domain planet", 1, "failure.domain"),
                ("pool create \udcff", 1, "UTF-8"),
                (f"pool set {POOL} min_size 4", 1, "min_size"),
                (f"pool set {POOL} colour blue", 1, "colour"),
                ("pool set absent size 2", 1, "absent"),
                ("pool rm absent --yes", 1, "absent"),
                ("osd out 0 77", 1, "77"),
                ("osd down one", 2, "one"),
                ("osd lost 0", 2, "--yes"),
                ("pg query 99.0", 1, "99.0"),
                ("pg query nonsense", 1, "nonsense"),
                ("pg mark-unfound-lost 1.0 forget", 2, "revert or delete"),
                ("wait clean --timeout soon", 2, "--timeout")]:
            self.assertRegex(cluster.refusal(*words.split(), status=status), f"(?i){cause}")
        self.assertEqual(cluster.report("pool", "ls"), before)
        self.assertTrue(all(osd["in"] for osd in cluster.report("osd", "dump")["osds"]))

    def test_reports_agree_with_each_other(self) -> None:
        cluster = self.cluster
        cluster.create_pool()
        cluster.put("object", b"12345")
        until(lambda: cluster.report("status")["pgmap"]["num_objects"], "the object is counted")
        status = cluster.report("status")
        self.assertEqual(status["health"], {"status": "HEALTH_OK", "checks": {}})
        self.assertEqual((status["osdmap"]["num_up_osds"], status["pgmap"]["data_bytes"]), (4, 5))
        self.assertEqual(cluster.tool("health"), b"HEALTH_OK\n")
        from_environment = run(TOOL, "status", env=os.environ | {"TENURE_CONF": str(cluster.conf)})
        self.assertIn(b"8 active+clean", from_environment.stdout)

        where = cluster.report("osd", "map", POOL, "object")
        holder, = (pg for pg in cluster.pgs() if pg["objects"])
        query = cluster.report("pg", "query", where["pgid"])
        for view in holder, query:
            self.assertEqual((view["pgid"], view["acting"]), (where["pgid"], where["acting"]))
        self.assertEqual(query["lease"]["read_lease_interval"], 1)
        self.assertIn(b"readable_until_ub: ", cluster.tool("pg", "query", where["pgid"]))
        self.assertIn(b"0 unfound", cluster.tool("pg", "list-unfound", where["pgid"]))
        self.assertEqual(cluster.tool("pg", "dump").count(b"active+clean"), 8)
        self.assertIn(b"127.0.2.4:", cluster.tool("osd", "dump"))

    def test_an_osd_that_is_marked_down_while_it_runs_says_it_is_dead_and_returns(self) -> None:
        self.cluster.create_pool()
        before = self.cluster.osd(2)
        self.cluster.tool("osd", "down", "osd.2")
        until(lambda: self.cluster.osd(2)["up_from"] > before["up_from"], "it has booted again")
        after = self.cluster.osd(2)
        self.assertGreaterEqual(after["dead_epoch"], after["down_at"])
        self.assertFalse(is_dead(after))
        self.cluster.wait_clean()

    def test_wait_clean_times_out_and_says_what_is_not_clean(self) -> None:
        self.cluster.create_pool()
        self.cluster.stop("osd.0")
        self.assertRegex(self.cluster.refusal("wait", "clean", "--timeout", "200ms"),
                         r"\d of 8 PGs are not clean")
        self.assertIn(b"osd.0", self.cluster.tool("health"))
        self.assertEqual(self.cluster.report("health")["status"], "HEALTH_WARN")


if __name__ == "__main__":
    main()
