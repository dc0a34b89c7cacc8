"""Keys as an operator manages them, on real daemons."""
import base64
import os
import re
from pathlib import Path

from harness import BUILD, POOL, ClusterTest, background, main, next_line, until


class Access(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        self.cluster.create(mons=3, osds=1, log_level="debug")
        self.cluster.create_pool(pgs=1, size=1)
        self.keys = self.cluster.dir / "keys"
        self.secrets: set[str] = set()

    def note_secret(self, keyring: Path) -> None:
        self.assertEqual(keyring.stat().st_mode & 0o077, 0)
        self.secrets.update(re.findall(r"key = (\S+)", keyring.read_text()))

    def assert_no_secret_is_shown(self) -> None:
        shown = "".join(self.cluster.logs().values())
        for report in (["status"], ["auth", "ls"], ["osd", "dump"], ["log"], ["config", "ls"]):
            shown += self.cluster.tool(*report, "--json").decode()
        self.note_secret(self.keys / "mon")
        for secret in self.secrets:
            for form in (secret, base64.b64decode(secret).hex(), secret.encode().hex()):
                self.assertFalse(form.lower() in shown.lower())

    def test_a_key_from_creation_to_revocation(self) -> None:
        cluster, keyring, app = self.cluster, self.keys / "client.app", "--name=client.app"
        self.assertIn("not 'rwz'", cluster.refusal("auth", "create", "client.app", keyring,
                                                   "osd", "allow rwz"))
        self.assertFalse(keyring.exists())
        cluster.tool("auth", "create", "client.app", keyring, "osd", f"allow r pool={POOL}")
        self.note_secret(keyring)
        self.assertIn("exists", cluster.refusal("auth", "create", "client.other", keyring))
        self.assertRegex(cluster.tool("auth", "ls").decode(), r"client.app .*allow r pool=data")

        cluster.put("bell", b"ring")
        self.assertEqual(cluster.tool(app, "get", POOL, "bell", "-"), b"ring")
        self.assertIn("capabilities", cluster.refusal(app, "rm", POOL, "bell"))
        self.assertIn("mon 'allow r'", cluster.refusal(app, "status"))
        cluster.tool("auth", "caps", "client.app", "mon", "allow r", "osd", "allow rw")
        cluster.tool(app, "status")

        copy = self.scratch / "copy"
        cluster.tool("auth", "get", "client.app", copy)
        self.note_secret(copy)
        link, leftover = self.scratch / "link", self.keys / "client.app.new"
        link.symlink_to(keyring)
        leftover.touch()
        self.assertIn("earlier attempt", cluster.refusal("auth", "rotate", "client.app", link))
        leftover.unlink()
        cluster.tool("auth", "rotate", "client.app", link)
        self.assertTrue(link.is_symlink())
        self.note_secret(keyring)
        self.assertIn("do not admit", cluster.refusal(app, f"--set=keyring={copy}", "status"))
        cluster.down()
        cluster.up()
        cluster.tool(app, "put", POOL, "bell", "-")
        cluster.tool("auth", "rm", "client.app")
        self.assertIn("do not admit", cluster.refusal(app, "status"))
        self.assertIn("never shown", cluster.refusal("config", "get", "key"))
        self.assertIn("command line", cluster.refusal("--set=key=a", "status", status=2))
        self.assert_no_secret_is_shown()

    def test_the_administrator_and_an_osd_change_keys_under_a_watcher(self) -> None:
        cluster, admin = self.cluster, self.keys / "client.admin"
        self.assertIn("its own key", cluster.refusal("auth", "rm", "client.admin"))
        cluster.put("bell", b"")
        environment = os.environ | {"TENURE_CONF": str(cluster.conf)}
        with background(BUILD / "qa/cluster/bell", POOL, "bell", "watch",
                        env=environment) as watcher:
            next_line(watcher)
            self.note_secret(admin)
            cluster.tool("auth", "rotate", "client.admin", admin)
            self.note_secret(admin)
            self.assertEqual(len(self.secrets), 2)
            self.assertNotEqual(next_line(watcher), "")

        owner = os.geteuid() or 4242  # Only root can give a file away.
        os.chown(self.keys / "osd.0", owner, -1)
        cluster.tool("auth", "rotate", "osd.0", self.keys / "osd.0")
        self.assertEqual((self.keys / "osd.0").stat().st_uid, owner)
        self.note_secret(self.keys / "osd.0")
        self.assertFalse(cluster.osd(0)["up"])
        until(lambda: "the key is wrong" in cluster.logs()["osd.0"], "the OSD says why")
        cluster.stop("osd.0")
        cluster.up()
        self.assertEqual(cluster.get("bell"), b"")
        self.assert_no_secret_is_shown()


if __name__ == "__main__":
    main()
