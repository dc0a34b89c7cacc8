#!/usr/bin/env python3
"""The programs of doc/using.md print what it says they do."""
import os
import re
from pathlib import Path

from harness import BUILD, TOOL, ClusterTest, main, run

ROOT = Path(__file__).resolve().parents[2]
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "doc/using.md").read_text(), re.DOTALL)


class Examples(ClusterTest):
    def test_they_print_what_the_manual_says(self) -> None:
        self.assertEqual([kind for kind, _ in BLOCKS], ["c", "text", "python", "text"])
        c, c_prints, python, python_prints = (text for _, text in BLOCKS)
        self.cluster.create()
        self.cluster.create_pool("data")
        hello = self.scratch / "hello"
        run("cc", "-Wall", "-Wextra", "-Werror", "-xc", "-", f"-I{ROOT}/client", f"-L{BUILD}/lib",
            "-ltenure", f"-Wl,-rpath,{BUILD}/lib", "-o", hello, stdin=c.encode())
        environment = os.environ | {"TENURE_CONF": str(self.cluster.conf)}
        self.assertEqual(run(hello, env=environment).stdout.decode(), c_prints)
        done = run(TOOL, "run", "--", "/usr/bin/python3", "-c", python, env=environment)
        self.assertEqual(done.stdout.decode(), python_prints)


if __name__ == "__main__":
    main()
