"""`tenure plan`, as a user runs it. It needs no cluster."""
import json
import os
import pty
import statistics
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from harness import TOOL, argv, refusal, run

TASK = {"duration": 2, "demand": [3]}
GOOD = {"capacity": [4], "tasks": [TASK, TASK], "edges": [[1, 0]]}


def plan(*words, stdin=b""):
    return run(TOOL, "plan", *words, stdin=stdin).stdout


def lines(output):
    return [json.loads(line) for line in output.splitlines()]


def encoded(**changes):
    return json.dumps(GOOD | changes).encode()


def depth(dag):
    levels = [1] * len(dag["tasks"])
    for parent, child in dag["edges"]:
        levels[child] = max(levels[child], levels[parent] + 1)
    return max(levels)


class Plan(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def test_the_generator_keeps_to_its_shape(self):
        for alpha, layers in ((0.5, 12), (1, 6), (1.5, 4), (100, 1)):
            flags = ("--tasks", 36, "--dags", 20, "--alpha", alpha, "--beta", 0, "--max-out", 2)
            for dag in lines(plan("generate", *flags)):
                self.assertEqual((len(dag["tasks"]), depth(dag)), (36, layers))
                parents = [parent for parent, _ in dag["edges"]]
                self.assertEqual(len(set(parents)), 36 - 36 // layers)
                self.assertLessEqual(max(map(parents.count, range(36))), 2)
                self.assertEqual(len(set(map(tuple, dag["edges"]))), len(parents))
        for size in (1, 2, 7):
            for dag in lines(plan("generate", "--tasks", size, "--dags", 30, "--beta", 50)):
                self.assertEqual(len(dag["tasks"]), size)

    def test_the_two_distributions(self):
        tasks = json.loads(plan("generate", "--tasks", 2000))["tasks"]
        self.assertEqual({task["duration"] for task in tasks}, set(range(30)))
        self.assertTrue(all(25 <= part <= 50 for task in tasks for part in task["demand"]))

        tasks = json.loads(plan("generate", "--tasks", 2000, "--distribution", "mixed"))["tasks"]
        for task in tasks:
            self.assertTrue(10 <= task["duration"] <= 30 or 100 <= task["duration"] <= 150)
            self.assertTrue(1 <= min(task["demand"]) <= 5 and 25 <= max(task["demand"]) <= 50)
        self.assertAlmostEqual(statistics.mean(t["duration"] > 30 for t in tasks), 0.2, delta=0.03)
        self.assertAlmostEqual(statistics.mean(t["demand"][0] > 5 for t in tasks), 0.5, delta=0.04)

    def test_compare_reports_the_plans_that_solve_prints(self):
        dags = plan("generate", "--tasks", 8, "--dags", 3)
        [report] = json.loads(plan("compare", "--json", "-", stdin=dags))
        self.assertEqual(len(report["methods"]), 10)
        for row in report["methods"]:
            plans = lines(plan("solve", "--method", row["method"], "-", stdin=dags))
            ends = [max(start + task["duration"] for start, task in zip(one["start"], dag["tasks"]))
                    for one, dag in zip(plans, lines(dags), strict=True)]
            self.assertAlmostEqual(row["makespan"], statistics.mean(ends), places=3)
        self.assertRegex(plan("compare", "--method", "sjf", "-", stdin=dags), rb"\nsjf +\d")

    def test_a_file_means_the_same_however_it_was_saved(self):
        one = encoded()
        sparse = encoded(tasks=[{"duration": 2, "demand": {"0": 3}}] * 2)
        for text in (one + b"\n" + sparse, b"\xef\xbb\xbf" + one + b"\r\n\r\n  " + one + b"\r\n\n",
                     json.dumps(GOOD, indent=2).encode() + b"\n" + one):
            self.assertEqual(plan("solve", "-", stdin=text), b'{"start":[2,0]}\n' * 2)
        self.assertEqual(plan("solve", "-", stdin=encoded(tasks=[], edges=[])), b'{"start":[]}\n')

    def test_a_bad_dag_gets_an_error_with_its_line_and_nothing_is_planned(self):
        for text, cause in (
            (encoded(edges=[[0, 1], [1, 0]]), "cycle"),
            (encoded(edges=[[1, 1], [1, 0]]), "cycle through task 1"),
            (encoded(capacity=[2.5]), "task 0 needs 3 of resource 0, whose capacity is 2.5"),
            (encoded(capacity=[0]), "capacity of resource 0"),
            (encoded(capacity=[4, 4]), "each of the 2 resources"),
            (encoded(edges=[[0, 2]]), "task that is not there"),
            (encoded(edges=[[0, 0.5]]), "pair of task numbers"),
            (encoded(tasks=[TASK, TASK | {"duration": -1}]), "duration of task 1"),
            (encoded(tasks=[TASK, TASK | {"demand": ["3"]}]), "demands of task 1"),
            (encoded(tasks=[TASK, TASK | {"demand": {"1": 3}}]), "no resource's number"),
            (encoded()[:-1], "malformed JSON"),
            (b"[" * 100000, "malformed JSON"),
            (b"\xff\0", "malformed JSON"),
            (b"[]", "is an object"),
        ):
            done = run(TOOL, "plan", "solve", "-", status=1,
                       stdin=encoded() + b"\r\n\n" + text + b"\n" + encoded())
            self.assertRegex(done.stderr.decode(errors="replace"), f"line 3: .*{cause}")
            self.assertEqual(done.stdout, b"")
        self.assertIn("no DAG", refusal("plan", "solve", "-"))
        self.assertIn("at most 500 tasks", refusal("plan", "solve", "--method", "spear", "-",
                                                   stdin=encoded(tasks=[TASK] * 501)))

    def test_misuse_is_refused(self):
        for words in ("solve --method fast -", "solve --method sjf --weights w -", "train sjf w",
                      "solve --method sjf --budget 1 -", "generate --alpha 0", "generate --tasks 0",
                      "generate --beta nan", "generate --distribution x", "compare --weights w -"):
            refusal("plan", *words.split(), status=2)
        self.assertIn("cannot write", refusal("plan", "train", "ppo", self.folder / "no/such"))

    def test_names_stay_text_in_a_chart(self):
        chart, name = self.folder / "chart.svg", "</title><script>&'é"
        tasks = [TASK | {"name": name}, TASK | {"name": "\x1b\uffff"}]
        plan("solve", "--chart", chart, "-", stdin=encoded(tasks=tasks))
        bars = ElementTree.parse(chart).findall("{*}g")
        self.assertEqual([bar.findtext("{*}title") for bar in bars],
                         [f"{name}: 2 to 4", r"\x1b\xef\xbf\xbf: 0 to 2"])
        self.assertEqual([float(bar.find("{*}rect").get("x")) for bar in bars], [500, 20])

    def test_training_shows_progress_and_repeats_from_the_command_in_its_file(self):
        terminal, other_end = pty.openpty()
        weights = self.folder / "first.json"
        subprocess.run(argv(TOOL, "plan", "train", "graph", weights, "--episodes", 20, "--seed", 4),
                       stderr=other_end, check=True)
        self.assertRegex(os.read(terminal, 4096), rb"\[[# ]+\] \d+/20")
        os.close(terminal)
        os.close(other_end)
        run(TOOL, *json.loads(weights.read_text())["command"].split()[1:], cwd=self.folder)
        self.assertEqual((self.folder / "graph.json").read_text(), weights.read_text())

        weights.write_text("\ufeff" + weights.read_text(), encoding="utf-8", newline="\r\n")
        flags = ("solve", "-", "--weights", weights, "--method")
        for method in ("graph", "spear"):
            self.assertEqual(plan(*flags, method, stdin=encoded()), b'{"start":[2,0]}\n')
        self.assertIn("for graph, not for ppo", refusal("plan", *flags, "ppo"))
        weights.write_text('{"method": "ppo", "weights": [1]}')
        self.assertIn("weights, not 1", refusal("plan", *flags, "ppo"))


if __name__ == "__main__":
    unittest.main()
