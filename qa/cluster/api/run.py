"""Runs the given test programs of the C API against one local cluster."""
import os
import subprocess
import sys
import unittest

from harness import ClusterTest

PROGRAMS = sys.argv[1:]


class Api(ClusterTest):
    def test_programs(self) -> None:
        self.cluster.create()
        self.cluster.create_pool()
        environment = os.environ | {"TENURE_CONF": str(self.cluster.conf)}
        self.assertTrue(PROGRAMS)
        failed = [program for program in PROGRAMS
                  if subprocess.run(program, env=environment, check=False).returncode]
        self.assertEqual(failed, [])


unittest.main(argv=sys.argv[:1])
