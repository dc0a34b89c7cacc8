#!/usr/bin/env python3
"""Debian's programs for Ceph, unmodified, on our library."""
import json
import os
import re
import signal
import subprocess
from pathlib import Path

from harness import BUILD, LIBRARY, POOL, ClusterTest, background, main, run, until

HERE = Path(__file__).resolve().parent
DOC = (HERE.parents[1] / "doc/ceph.md").read_text()
UNSUPPORTED = DOC.partition("## Calls that give EOPNOTSUPP")[2].partition("\n## ")[0]


def exports(library: object) -> set[str]:
    listing = run("nm", "--dynamic", "--defined-only", library).stdout.decode()
    return set(re.findall(r" (rados_\w+)", listing))


class Symbols(ClusterTest):
    def test_we_export_every_c_symbol_of_cephs_library(self) -> None:
        needed = run("ldd", BUILD / "bin/tenure-dump-ceph").stdout.decode()
        theirs = exports(re.findall(r"librados.so.2 => (\S+)", needed)[0])
        self.assertGreater(len(theirs), 200)
        self.assertEqual(theirs - exports(LIBRARY), set())

    def test_the_calls_that_always_refuse_are_in_the_manual(self) -> None:
        source = (HERE.parents[1] / "client/api/absent.c").read_text()
        refusing = re.findall(r"rados_(\w+)\([^{]*\{\s*return -EOPNOTSUPP", source)
        self.assertTrue(refusing)
        self.assertEqual([name for name in refusing if f"`{name}`" not in UNSUPPORTED], [])


class Clients(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        self.cluster.create()
        self.cluster.create_pool()
        self.environment = os.environ | {
            "LD_LIBRARY_PATH": f"{LIBRARY.parent}:{BUILD}/lib/no-rbd",
            "CEPH_CONF": str(self.cluster.conf)}

    def ceph(self, words: str, status: int = 0) -> str:
        done = run("ceph", *words.split(), env=self.environment, status=status)
        return (done.stdout + done.stderr).decode()

    def test_every_method_of_python_works_but_those_in_the_manual(self) -> None:
        # New memory is never zeros by luck, so what the library leaves unwritten shows.
        dirty = {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
        done = run("/usr/bin/python3", "-B", HERE / "python_methods.py",
                   env=self.environment | dirty)
        self.assertEqual(json.loads(done.stdout), {
            "uncalled": [], "unsupported": sorted(re.findall(r"`([A-Z]\w+\.\w+)`", UNSUPPORTED))})

    def test_the_ceph_command(self) -> None:
        self.cluster.put("object", b"12345")
        until(lambda: self.cluster.report("status")["pgmap"]["num_objects"], "it is counted")
        for words, text, field, value in (
                ("status", "8 active+clean", "osdmap/num_up_osds", 3),
                ("health", "HEALTH_OK", "status", "HEALTH_OK"),
                ("df", "15 B", "pools/0/stats/stored", 5),
                ("osd tree", "osd.2  up", "nodes/1/children", [0]),
                ("osd dump", "127.0.2.3:", "pools/0/pool_name", POOL),
                ("osd pool ls", f"{POOL}\n", "0", POOL),
                ("pg dump", "1.7 ", "pg_stats/7/state", "active+clean"),
                ("tell osd.1 status", "num_pgs", "whoami", 1)):
            self.assertIn(text, self.ceph(words))
            found = json.loads(self.ceph(f"{words} --format json"))
            for key in field.split("/"):
                found = found[int(key) if key.isdigit() else key]
            self.assertEqual(found, value, words)
        self.assertEqual(self.ceph("osd tree"), self.cluster.tool("osd", "tree").decode())

        self.assertIn("created", self.ceph("osd pool create more 4 4 replicated --size 2"))
        self.assertEqual(self.ceph("osd pool ls").split(), [POOL, "more"])
        self.assertIn("pg_num: 4", self.ceph("osd pool get more pg_num"))
        self.assertIn("EPERM", self.ceph("osd pool rm more", status=1))
        self.ceph("osd pool rm more more --yes-i-really-really-mean-it")
        self.assertEqual(self.ceph("osd pool ls").split(), [POOL])

    def writes(self) -> int:
        return sum(int(pg["last_update"].partition("'")[2]) for pg in self.cluster.pgs())

    def test_fio_verifies_while_an_osd_is_killed_and_restarted(self) -> None:
        """It writes and verifies in rounds until it is told to stop, or finds a difference."""
        with background("fio", "--name=verified", "--ioengine=rados", "--clientname=admin",
                        f"--conf={self.cluster.conf}", f"--pool={POOL}", "--rw=randwrite",
                        "--bsrange=4k-64k", "--size=16m", "--nrfiles=16", "--iodepth=16",
                        "--verify=crc32c", "--verify_fatal=1", "--verify_state_save=0",
                        "--loops=1000000", "--output-format=json", "--thread",
                        env=self.environment, cwd=self.scratch, stderr=subprocess.PIPE) as fio:
            def work_on() -> None:
                enough = self.writes() + 2000  # several rounds
                until(lambda: fio.poll() is not None or self.writes() > enough, "fio has written")
                if fio.poll() is not None:
                    self.fail(fio.communicate())

            work_on()
            self.cluster.kill("osd.1")
            work_on()
            self.cluster.start("osd.1")
            self.cluster.wait_clean()
            work_on()
            fio.send_signal(signal.SIGINT)
            output, complaints = fio.communicate(timeout=60)
        job = json.loads(output[output.index(b"{"):])["jobs"][0]
        self.assertEqual((job["error"], complaints), (0, b""))
        self.assertGreater(job["read"]["total_ios"], 3000)


if __name__ == "__main__":
    main()
