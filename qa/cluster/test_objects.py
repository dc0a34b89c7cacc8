#!/usr/bin/env python3
"""Storing and fetching files, one at a time and by the folder."""
from __future__ import annotations

import json
import os
import pty
import random
import resource
import signal
import subprocess
from contextlib import suppress

from harness import (BUILD, POOL, TOOL, ClusterTest, argv, background, contents_of, main,
                     next_line, numbered_objects, run, write_files)

MIB = 1 << 20
LARGEST = 128 * MIB


class ObjectTest(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        self.cluster.create(osds=1)
        self.cluster.create_pool(size=1)
        self.file = self.scratch / "file"

    def on_terminal(self, *words: object) -> bytes:
        ours, theirs = pty.openpty()
        shown = b""
        with subprocess.Popen(argv(TOOL, "-c", self.cluster.conf, *words), stdout=theirs,
                              stderr=theirs) as tool:
            os.close(theirs)
            with suppress(OSError):  # a terminal's end of file is an error
                while True:
                    shown += os.read(ours, 65536)
        os.close(ours)
        self.assertEqual(tool.returncode, 0)
        return shown

    def sparse_file(self, name: str, size: int) -> None:
        os.truncate(write_files(self.scratch, {name: b""}) / name, size)


class Objects(ObjectTest):
    def test_an_object_is_stored_replaced_listed_and_removed(self) -> None:
        cluster = self.cluster
        for data in random.randbytes(3 * MIB + 1), b"short", b"":
            self.file.write_bytes(data)
            cluster.tool("put", POOL, "from file", self.file)
            cluster.put("-from pipe", data)
            self.file.write_bytes(b"what was here before")
            cluster.tool("get", "--", POOL, "-from pipe", self.file)
            self.assertTrue(self.file.read_bytes() == cluster.get("from file") == data)
            self.assertEqual(cluster.report("stat", POOL, "from file")["size"], len(data))
        self.assertRegex(cluster.tool("stat", POOL, "from file"), rb"0 bytes, changed 2\d{3}-")
        self.assertCountEqual(cluster.report("ls", POOL), ["from file", "-from pipe"])
        self.assertIn("'absent'", cluster.refusal("rm", POOL, "absent", "from file"))
        self.assertEqual(cluster.tool("ls", POOL), b"-from pipe\n")
        self.assertIn("no such object", cluster.refusal("stat", POOL, "from file"))

    def test_the_largest_object_fits_and_one_byte_more_changes_nothing(self) -> None:
        data = random.randbytes(MIB + 1) * 127
        data += data[:LARGEST - len(data)]
        self.cluster.put("large", data)
        self.sparse_file("file", LARGEST + 1)
        self.assertIn("128 MiB", self.cluster.refusal("put", POOL, "large", self.file))
        self.assertIn("128 MiB", self.cluster.refusal("put", POOL, "large", "-", stdin=data + b"!"))
        self.assertTrue(self.cluster.get("large") == data)
        self.assert_same_files(self.cluster.fetch_all(), {"large": data})

    def test_an_upload_that_stops_halfway_is_not_taken_for_the_whole(self) -> None:
        small = self.add_cluster("small")
        small.create(osds=1, osd_size="128M")
        small.create_pool(size=1)
        self.sparse_file("large", LARGEST)
        self.assertIn("old contents are gone",
                      small.refusal("put", POOL, "large", self.scratch / "large"))
        self.assertLess(small.report("stat", POOL, "large")["size"], LARGEST)
        self.assertIn("cut short", small.refusal("get", POOL, "large", self.file))
        self.assertFalse(self.file.exists())
        small.tool("rm", POOL, "large")
        small.put("large", b"whole")
        self.assertEqual(small.get("large"), b"whole")

    def test_a_name_may_have_2048_bytes_and_no_more(self) -> None:
        self.cluster.put("n" * 2048, b"fits")
        self.assertIn("2048 bytes", self.cluster.refusal("put", POOL, "n" * 2049, "-"))
        self.assertIn("empty", self.cluster.refusal("put", POOL, "", "-"))
        self.assertEqual(self.cluster.report("ls", POOL), ["n" * 2048])

    def test_a_file_that_cannot_be_read_leaves_the_object_alone(self) -> None:
        self.cluster.put("object", b"kept")
        self.assertIn("No such file", self.cluster.refusal("put", POOL, "object", self.file))
        self.assertIn("directory", self.cluster.refusal("put", POOL, "object", self.scratch))
        self.assertEqual(self.cluster.get("object"), b"kept")

    def test_a_failed_get_leaves_the_file_alone(self) -> None:
        def fill_the_disk_early() -> None:
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

        folder = write_files(self.scratch / "out", {"file": b"good"})
        self.cluster.put("object", bytes(MIB))
        self.assertIn("no such", self.cluster.refusal("get", POOL, "absent", folder / "file"))
        self.assertIn("cannot write", self.cluster.refusal("get", POOL, "object", folder / "file",
                                                           preexec_fn=fill_the_disk_early))
        self.assertIn("No space", self.cluster.refusal("get", POOL, "object", "/dev/full"))
        self.assertEqual(contents_of(folder), {"file": b"good"})

    def test_get_follows_the_link_it_is_given_and_keeps_permissions(self) -> None:
        self.cluster.put("object", b"secret")
        self.file.touch(mode=0o600)
        (self.scratch / "link").symlink_to("file")
        self.cluster.tool("get", POOL, "object", self.scratch / "link")
        self.assertEqual(self.file.read_bytes(), b"secret")
        self.assertEqual(self.file.stat().st_mode & 0o777, 0o600)

    def test_get_writes_to_a_descriptor_that_it_is_given_by_name(self) -> None:
        self.cluster.put("object", b"+")
        self.file.write_bytes(b"log")
        for path in "/dev/stdout", "/dev/stderr", "/dev/fd/7", "/proc/self/fd/7":
            run("sh", "-c", 'exec "$@" >>"$0" 2>&1 7>&1', self.file,
                TOOL, "-c", self.cluster.conf, "get", POOL, "object", path)
        self.assertEqual(self.file.read_bytes(), b"log++++")
        self.assertIn("Bad file", self.cluster.refusal("get", POOL, "object", "/dev/fd/3"))

    def test_a_put_that_stalls_says_why_and_goes_on_when_it_can(self) -> None:
        self.cluster.stop("osd.0")
        with background(TOOL, "-c", self.cluster.conf, "put", POOL, "object", "/dev/null",
                        stderr=subprocess.STDOUT) as put:
            self.assertRegex(next_line(put), "still waiting after .*: .")
            self.cluster.start("osd.0")
            self.assertEqual((next_line(put), put.wait()), ("", 0))

    def test_names_are_escaped_on_a_terminal_and_exact_elsewhere(self) -> None:
        self.cluster.put("\x1b[2Jé", b"")
        self.assertEqual(self.on_terminal("ls", POOL), "\\x1b[2Jé\r\n".encode())
        self.assertEqual(self.cluster.tool("ls", POOL), "\x1b[2Jé\n".encode())
        self.cluster.put(os.fsdecode(b"\xff"), b"")
        self.assertCountEqual(self.cluster.report("ls", POOL), ["\x1b[2Jé", {"hex": "ff"}])


class Folders(ObjectTest):
    def test_a_folder_comes_back_the_same_but_for_links_and_special_files(self) -> None:
        sizes = 0, 65535, 65536, 65537, 5 * MIB
        files = numbered_objects(1500) | {f"a/b c/{size}": random.randbytes(size) for size in sizes}
        files |= {"-dash": b"1", "new\nline": b"2", os.fsdecode(b"\xff"): b"3", "x" * 255: b"4"}
        source = write_files(self.scratch / "source", files)
        (source / "link").symlink_to("a")
        (source / "dangling").symlink_to("nowhere")
        os.mkfifo(source / "fifo")
        self.assertEqual(self.cluster.report("import", POOL, f"{source}/"),
                         {"files": len(files), "bytes": sum(map(len, files.values())), "failed": 0,
                          "passed_over": 3, "data_only": 0, "complete": True})
        target = write_files(self.scratch / "target", {"-dash": b"longer and older"})
        self.assertIn(b"Exported 1509 files", self.cluster.tool("export", POOL, target))
        self.assert_same_files(contents_of(target), files)

    def test_import_names_what_it_cannot_store_and_stores_the_rest(self) -> None:
        long_name = "/".join(["d" * 250] * 9)
        source = write_files(self.scratch / "source", {"good": b"1", long_name: b"2"})
        self.sparse_file("source/huge", LARGEST + 1)
        done = run(TOOL, "-c", self.cluster.conf, "import", "--verbose", POOL, source, status=1)
        self.assertEqual(done.stdout, b"good\n")
        self.assertRegex(done.stderr.decode(), "'huge': .* 128 MiB")
        self.assertRegex(done.stderr.decode(), f"'{long_name}': .* 2048 bytes")
        self.assertEqual(self.cluster.fetch_all(), {"good": b"1"})
        self.assertIn("absent", self.cluster.refusal("import", POOL, self.scratch / "absent"))

    def test_export_stays_in_its_folder_and_names_what_it_cannot_write(self) -> None:
        outside = write_files(self.scratch / "area", {"victim": b"safe"})
        target = outside / "target"
        target.mkdir()
        (target / "up").symlink_to("..")
        (target / "link").symlink_to("../victim")
        os.link(outside / "victim", target / "hard")
        unwritable = ["../victim", "x/../../victim", f"{outside}/victim", "up/victim", "link", "..",
                      ".", "x//y", "x/", "x/" + "n" * 256]
        for name in *unwritable, "hard", "good/file", "a", "a/b":
            self.cluster.put(name, b"stored")
        done = run(TOOL, "-c", self.cluster.conf, "export", "--json", POOL, target, status=1)
        for name in unwritable:
            self.assertIn(f"cannot write '{name}'", done.stderr.decode())
        self.assertEqual(json.loads(done.stdout)["failed"], len(unwritable) + 1)
        winner, loser = ("a", "a/b") if (target / "a").is_file() else ("a/b", "a")
        self.assertIn(f"cannot write '{loser}'", done.stderr.decode())
        written = {f"target/{name}": b"stored" for name in ("hard", "good/file", winner)}
        self.assertEqual(contents_of(outside), written | {"victim": b"safe"})
        self.assertFalse((target / "x").exists())

    def test_export_names_an_object_that_has_a_locator(self) -> None:
        self.cluster.put("plain", b"1")
        run(BUILD / "qa/cluster/reader", self.cluster.conf, POOL, stdin=b"located elsewhere\n")
        self.assertIn("'located': it has the locator 'elsewhere'",
                      self.cluster.refusal("export", POOL, self.scratch / "target"))
        self.assertEqual(contents_of(self.scratch / "target"), {"plain": b"1"})

    def test_export_fails_if_the_pool_is_removed_under_it(self) -> None:
        # The names do not fit the pipe, so the export cannot end until they are read.
        self.cluster.store({f"{i:0250}": b"" for i in range(600)})
        with background(TOOL, "-c", self.cluster.conf, "export", "-v", POOL, self.scratch / "out",
                        stderr=subprocess.STDOUT) as export:
            next_line(export)
            self.cluster.tool("pool", "rm", POOL, "--yes")
            self.assertRegex(export.communicate()[0], b"pool (has gone|was removed)")
            self.assertEqual(export.returncode, 1)

    def test_the_progress_bar_is_for_terminals_only(self) -> None:
        source = write_files(self.scratch / "source", numbered_objects(10))
        self.assertIn(b"] 1/10 ", self.on_terminal("import", POOL, source))
        self.assertIn(b"] 1/10 ", self.on_terminal("export", POOL, self.scratch / "new/deep"))
        self.assertEqual(run(TOOL, "-c", self.cluster.conf, "import", POOL, source).stderr, b"")

    def test_import_gives_up_when_the_cluster_does_not_answer(self) -> None:
        source = write_files(self.scratch / "source", numbered_objects(1000))
        self.cluster.stop("osd.0")
        said = self.cluster.refusal("import", POOL, source, "--set=rados_osd_op_timeout=200ms")
        self.assertIn("the rest was not tried", said)


if __name__ == "__main__":
    main()
