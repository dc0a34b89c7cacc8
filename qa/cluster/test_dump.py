#!/usr/bin/env python3
"""`pool dump` and `pool restore`, and what `export` leaves out."""
import subprocess

from harness import LIBRARY, POOL, TOOL, ClusterTest, background, main, pool_listing, run


class Dumps(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        self.cluster.create(osds=1)
        self.cluster.create_pool(size=1)
        self.cluster.create_pool("copy", size=1)
        self.file = self.scratch / "dump"

    def test_everything_survives_and_nothing_is_overwritten_unasked(self) -> None:
        cluster = self.cluster
        original = pool_listing(LIBRARY, cluster.conf, POOL, "fill")
        self.assertEqual(len(original), 111)
        cluster.tool("pool", "dump", POOL, self.file)
        self.assertEqual(self.file.stat().st_mode & 0o777, 0o600)
        self.assertLess(self.file.stat().st_size, 20 << 20)  # the hole takes no room
        self.assertIn("exists", cluster.refusal("pool", "dump", "copy", self.file))

        cluster.put("index", b"in the way", "copy")
        self.assertIn("--yes", cluster.refusal("pool", "restore", "copy", self.file, status=2))
        cluster.tool("pool", "restore", "copy", self.file, "--yes")
        self.assertEqual(pool_listing(LIBRARY, cluster.conf, "copy"), original)

        export = run(TOOL, "-c", cluster.conf, "export", POOL, self.scratch / "out", status=1)
        self.assertIn(b"passed over 4 objects of other namespaces", export.stdout)
        self.assertIn(b"xattrs and omap of 5 objects", export.stderr)

    def test_damage_is_named_and_half_an_object_cannot_be_read(self) -> None:
        cluster, data = self.cluster, bytes(range(256)) * 40000
        cluster.put("object", data)
        good = cluster.tool("pool", "dump", POOL, "-")
        flipped = bytearray(good)
        flipped[5 << 20] ^= 1
        for bad, cause in ((b"", "not a dump"), (good + good, "follows the dump's end"),
                           (good.replace(b"dump 1", b"dump 2", 1), "another version"),
                           (good[:-8], "cut short"), (good[:19] + b"\xff" * 8, "damaged"),
                           (bytes(flipped), "damaged")):
            self.assertIn(cause, cluster.refusal("pool", "restore", "copy", "-", "--yes",
                                                 stdin=bad))
        self.assertIn("cut short", cluster.refusal("get", "copy", "object", "-"))
        cluster.tool("pool", "restore", "copy", "-", "--yes", stdin=good)
        self.assertEqual(cluster.get("object", "copy"), data)

    def test_an_object_that_changes_meanwhile_is_dumped_as_of_one_version(self) -> None:
        cluster = self.cluster
        for change, expected in ((lambda: cluster.put("object", b"new"), {"object": b"new"}),
                                 (lambda: cluster.tool("rm", POOL, "object"), {})):
            cluster.put("object", b"old" * (3 << 20))
            with background(TOOL, "-c", cluster.conf, "pool", "dump", POOL, "-",
                            stderr=subprocess.DEVNULL) as dumper:
                start = dumper.stdout.read(1)  # the first piece now fills the pipe
                change()
                dump = start + dumper.stdout.readall()
            cluster.tool("pool", "restore", "copy", "-", "--yes", stdin=dump)
            self.assertEqual(cluster.fetch_all("copy"), expected)


if __name__ == "__main__":
    main()
