#!/usr/bin/env python3
"""A real folder is imported, every daemon is killed, and what was acknowledged comes back."""
from __future__ import annotations

import filecmp
import subprocess
from pathlib import Path

from harness import POOL, TOOL, ClusterTest, background, files_in, main, next_line

REAL_FILES = Path("/usr/include")


class KillEverything(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        self.cluster.create(mons=3, osd_size="4G")
        self.cluster.create_pool()

    def restart_and_export(self) -> set[str]:
        """Whatever is exported must be identical to its source."""
        self.cluster.up()
        self.cluster.tool("export", POOL, self.scratch / "export")
        names = set(files_in(self.scratch / "export"))
        _, differing, odd = filecmp.cmpfiles(REAL_FILES, self.scratch / "export", names, False)
        self.assertEqual(differing + odd, [])
        self.cluster.wait_clean()
        return names

    def test_after_an_import_every_file_is_identical(self) -> None:
        self.cluster.tool("import", POOL, REAL_FILES)
        self.cluster.kill_all()
        self.assertEqual(self.restart_and_export(), set(files_in(REAL_FILES)))

    def test_in_the_middle_of_an_import_every_acknowledged_file_is_identical(self) -> None:
        total = len(files_in(REAL_FILES))
        with background(TOOL, "-c", self.cluster.conf, "import", "--verbose", POOL, REAL_FILES,
                        "--set=rados_osd_op_timeout=5", stderr=subprocess.DEVNULL) as importer:
            acknowledged = {next_line(importer) for _ in range(min(total // 4, 2000))}
            self.cluster.kill_all()
            acknowledged.update(iter(lambda: next_line(importer), ""))
            self.assertEqual(importer.wait(), 1)
        self.assertLess(len(acknowledged), total)
        self.assertEqual(acknowledged - self.restart_and_export(), set())


if __name__ == "__main__":
    main()
