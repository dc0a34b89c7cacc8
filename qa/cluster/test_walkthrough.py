#!/usr/bin/env python3
"""Runs the commands of doc/walkthrough.md in one shell, and holds their output against the page."""
from __future__ import annotations

import os
import re
from pathlib import Path

from harness import TOOL, ClusterTest, background, main, next_line

PAGE = Path(__file__).resolve().parents[2] / "doc/walkthrough.md"
NUMBER = re.compile(r"\d+(?:\.\d+)?")
DONE = "the command is done"


def steps() -> list[tuple[str, str]]:
    """Each command, with the output that the page shows for it."""
    blocks = re.findall(r"^```console\n(.*?)^```", PAGE.read_text(), re.MULTILINE | re.DOTALL)
    return re.findall(r"^\$ (.*)\n((?:[^$\n].*\n)*)", "".join(blocks), re.MULTILINE)


def shape(output: str) -> str:
    """Each number becomes its rank, counted from zero, so only how they compare is left."""
    ranks = sorted({0.0, *map(float, NUMBER.findall(output))})
    return NUMBER.sub(lambda number: f"#{ranks.index(float(number[0]))}", output)


class Walkthrough(ClusterTest):
    def test_the_commands_show_what_the_page_says(self) -> None:
        for name in "first", "second":
            self.add_cluster(name)
        self.assertGreater(sum(bool(shown) for _, shown in steps()), 10)
        environment = os.environ | {"PATH": f"{TOOL.parent}:{os.environ['PATH']}"}
        with background("bash", "-e", cwd=self.scratch, env=environment) as shell:
            assert shell.stdin
            for command, shown in steps():
                print("$", command, flush=True)
                shell.stdin.write(f"{command}\necho {DONE}\n".encode())
                output = ""
                while (line := next_line(shell)) != DONE:
                    self.assertTrue(line, "the command failed")
                    output += f"{line}\n"
                if shown:
                    self.assertEqual(shape(output), shape(shown), output)


if __name__ == "__main__":
    main()
