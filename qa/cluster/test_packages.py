"""Packs the build, unpacks it outside the checkout, and uses what is there."""
import gzip
import os
import re
import shlex
from contextlib import ExitStack
from pathlib import Path

from harness import BUILD, POOL, SMALL, ClusterTest, main, run, scratch_folder

MANUAL = Path(__file__).resolve().parents[2] / "doc/using.md"
EXAMPLE = re.search(r"^```c\n(.*?)^```", MANUAL.read_text(), re.MULTILINE | re.DOTALL)[1]
PROJECT = """cmake_minimum_required(VERSION 3.16)
project(example C)
find_package(tenure 0.1 REQUIRED)
add_executable(example example.c)
target_link_libraries(example tenure::tenure)
"""


def names_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")}


class Packages(ClusterTest):
    @classmethod
    def setUpClass(cls):
        stack = ExitStack()
        cls.addClassCleanup(stack.close)
        folder = stack.enter_context(scratch_folder())
        run("cpack", "-G", "DEB", "-B", folder, cwd=BUILD, umask=0o077)
        cls.packages = {path.name.split("_")[0]: path for path in folder.glob("*.deb")}
        cls.root, cls.usr = folder / "root", folder / "root/usr"
        for package in cls.packages.values():
            run("dpkg-deb", "--extract", package, cls.root)

    def test_nothing_takes_the_place_of_cephs_library_or_header(self):
        self.assertEqual(set(self.packages), {"tenure", "libtenure0", "libtenure-dev"})
        self.assertEqual({name for name in names_in(self.root) if "librados" in name},
                         {"usr/lib/tenure/librados.so.2", "usr/include/tenure/rados/librados.h"})
        needs = {name: run("dpkg-deb", "--field", path, "Depends").stdout.decode()
                 for name, path in self.packages.items()}
        self.assertIn("librocksdb", needs["tenure"])
        self.assertIn("libssl", needs["libtenure0"])
        self.assertNotRegex(needs["libtenure0"], "rocksdb|uring")
        self.assertNotIn("librados", "".join(needs.values()))

    def test_files_are_roots_and_all_may_read_them(self):
        for package in self.packages.values():
            for line in run("dpkg-deb", "--contents", package).stdout.decode().splitlines():
                self.assertRegex(line, r"^(l.{9}|.rw.r-.r-.) root/root ")

    def test_cmake_installs_the_same_files(self):
        run("cmake", "--install", BUILD, "--prefix", self.scratch / "prefix")
        self.assertEqual(names_in(self.scratch / "prefix"), names_in(self.usr))

    def test_programs_build_in_each_way_and_run_on_the_installed_daemons(self):
        source, tool = self.scratch / "example.c", self.usr / "bin/tenure"
        source.write_text(EXAMPLE)
        (self.scratch / "CMakeLists.txt").write_text(PROJECT)
        flags = shlex.split(run("pkg-config", "--cflags", "--libs", "tenure", env=os.environ | {
            "PKG_CONFIG_LIBDIR": str(self.usr / "lib/pkgconfig")}).stdout.decode())
        run("cc", source, *flags, "-o", self.scratch / "by-pkg-config")
        run("cc", source, flags[0], self.usr / "lib/tenure/librados.so.2",
            "-o", self.scratch / "for-ceph")
        run("cmake", "-S", self.scratch, "-B", self.scratch / "build",
            f"-DCMAKE_PREFIX_PATH={self.usr}")
        run("cmake", "--build", self.scratch / "build")

        run(tool, "cluster", "up", self.cluster.dir, "--mons", 1, "--osds", 1,
            *(f"--set={name}={value}" for name, value in SMALL.items()))
        self.assertEqual(Path(f"/proc/{self.cluster.pid('osd.0')}/exe").resolve(),
                         (self.usr / "bin/tenure-osd").resolve())
        run(tool, "-c", self.cluster.conf, "pool", "create", POOL, "--size", 1)
        for program in "by-pkg-config", "for-ceph", "build/example":
            done = run(tool, "-c", self.cluster.conf, "run", "--", self.scratch / program)
            self.assertTrue(done.stdout.endswith(b"goodbye\n"))

    def test_systemd_accepts_the_units_and_finds_them_hardened(self):
        (self.root / "lib/systemd/system").mkdir(parents=True)
        for target in "sysinit", "multi-user", "network-online":
            (self.root / f"lib/systemd/system/{target}.target").write_text("[Unit]\n")
        for unit in "tenure-mon@a.service", "tenure-osd@0.service":
            done = run("systemd-analyze", "verify", "--man=no", f"--root={self.root}", unit)
            self.assertEqual(done.stdout + done.stderr, b"")
            run("systemd-analyze", "security", "--offline=yes", "--threshold=20",
                f"--root={self.root}", unit)

    def test_the_package_creates_its_user(self):
        (self.root / "etc").mkdir(exist_ok=True)
        run("dpkg-deb", "--control", self.packages["tenure"], self.scratch / "control")
        run(self.scratch / "control/postinst", "configure",
            env=os.environ | {"DPKG_ROOT": str(self.root)})
        self.assertRegex((self.root / "etc/passwd").read_text(), r"(?m)^tenure:.*/nologin$")

    def test_manual_pages_are_sound_and_hold_every_command(self):
        pages = {}
        for path in self.usr.glob("share/man/*/*.gz"):
            done = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n",
                       stdin=gzip.decompress(path.read_bytes()))
            self.assertEqual(done.stderr, b"")
            pages[path.stem] = done.stdout.decode()
        overview = run(self.usr / "bin/tenure", "--help").stdout.decode()
        commands = re.findall(r"(?m)^  ([a-z].*?) +([A-Z].*)", overview)
        self.assertGreater(len(commands), 40)
        for words, summary in commands:
            self.assertIn(words, pages["tenure.1"])
            self.assertIn(summary, pages["tenure.1"])
        self.assertIn("osd_memory_target", pages["tenure.conf.5"])
        self.assertIn("--mkfs", pages["tenure-mon.8"])
        self.assertIn("--prove-dead", pages["tenure-osd.8"])


if __name__ == "__main__":
    main()
