#!/usr/bin/env python3
"""Wrong keys, folders, options and frames each get a clear error, and change nothing."""
from __future__ import annotations

import base64
import random
import select
import socket
from contextlib import suppress

from harness import (PATIENCE, POOL, TOOL, ClusterTest, background, contents_of, main, refusal,
                     run, write_files)
from network import monitor_address


class BadInput(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        self.cluster.create(osds=1)
        self.cluster.create_pool(size=1)
        self.cluster.put("object", b"kept")

    def tearDown(self) -> None:
        self.assertEqual(self.cluster.fetch_all(), {"object": b"kept"})

    def daemon_refusal(self, daemon: str, *flags: object) -> str:
        kind, name = daemon.split(".")
        return run(TOOL.with_name(f"tenure-{kind}"), "-c", self.cluster.conf, "-i", name,
                   "--ready-fd", 1, *flags, status=None).stdout.decode()

    def test_a_wrong_key_or_none_gets_nobody_in(self) -> None:
        keyring = self.scratch / "keyring"
        remove = "rm", POOL, "object", f"--set=keyring={keyring}"
        self.assertIn(str(keyring), self.cluster.refusal(*remove))
        keyring.touch(mode=0o600)
        keyring.write_bytes(b"[client.admin]\nkey = " + base64.encodebytes(bytes(range(32))))
        self.assertRegex(self.cluster.refusal(*remove), "cannot connect: .*key")

    def test_an_unknown_option_is_named_with_its_line(self) -> None:
        conf = self.scratch / "typo.conf"
        conf.write_text("[global]\nms_mood = crc\n")
        self.assertRegex(refusal("-c", conf, "status"), r"typo\.conf\D+2.*unknown option 'ms_mood'")
        self.assertIn("ms_mood", self.daemon_refusal("osd.0", "--set", "ms_mood=crc"))

    def test_a_locked_folder_is_refused(self) -> None:
        pids = self.cluster.pids()
        for daemon in pids:
            self.assertRegex(self.daemon_refusal(daemon), "lock|in use")
            self.assertRegex(self.daemon_refusal(daemon, "--set", "pid_file="), "lock|in use")
        self.assertEqual(self.cluster.pids(), pids)

    def test_a_foreign_folder_is_refused_untouched(self) -> None:
        self.cluster.down()
        for number, files in enumerate([{"thesis": b"mine"}, {"block": random.randbytes(1 << 20)}]):
            folder = write_files(self.scratch / f"foreign.{number}", files)
            for daemon in "mon.a", "osd.0":
                for flags in (), ("--mkfs",):
                    option = f"{daemon[:3]}_data={folder}"
                    self.assertIn(str(folder), self.daemon_refusal(daemon, "--set", option, *flags))
                    self.assertEqual(contents_of(folder), files)
        self.cluster.up()

    def test_a_store_is_neither_made_twice_nor_opened_for_another_cluster(self) -> None:
        self.cluster.down()
        for daemon in "mon.a", "osd.0":
            self.assertIn(str(self.cluster.dir / daemon), self.daemon_refusal(daemon, "--mkfs"))
            self.assertIn("cluster", self.daemon_refusal(
                daemon, "--set", "fsid=11111111-2222-3333-4444-555555555555"))
        self.cluster.up()

    def test_malformed_and_oversized_frames_end_only_their_connection(self) -> None:
        host, port = self.cluster.osd(0)["addr"].split(":")
        pids = self.cluster.pids()
        largest_record = b"\x16\x03\x03\xff\xff" + bytes(65535)
        largest_hello = b"\x16\x03\x03\x00\x08\x01\xff\xff\xff\x03\x03\x00\x00"
        for target in monitor_address(self.cluster), (host, int(port)):
            for junk in b"GET / HTTP/1.0\r\n\r\n", b"\xff" * 99999, largest_record, largest_hello:
                with socket.create_connection(target, PATIENCE) as peer, suppress(ConnectionError):
                    peer.sendall(junk)
                    while peer.recv(4096):
                        pass
        self.assertEqual(self.cluster.pids(), pids)

    def test_a_cluster_that_cannot_be_reached_gives_a_timeout_and_a_reason(self) -> None:
        self.cluster.down()
        for words in ["status", "--set=client_mount_timeout=0.3"], ["wait", "clean", "--timeout=1"]:
            self.assertRegex(self.cluster.refusal(*words), "127.0.1.1.*refused")
        self.cluster.up()


class Eavesdropping(ClusterTest):
    def test_monitors_encrypt_even_in_crc_mode_since_they_hand_out_keys(self) -> None:
        self.cluster.create(osds=1, ms_mode="crc")
        self.cluster.create_pool("a-telltale-name", size=1)
        heard = b""
        with socket.create_server(("127.0.0.1", 0)) as relay, background(
                TOOL, "-c", self.cluster.conf, "pool", "ls",
                f"--set=mon_host=127.0.0.1:{relay.getsockname()[1]}") as tool:
            with relay.accept()[0] as client, socket.create_connection(
                    monitor_address(self.cluster)) as monitor, suppress(ConnectionError):
                while True:
                    source = select.select([client, monitor], [], [], PATIENCE)[0][0]
                    if not (data := source.recv(65536)):
                        break
                    heard += data
                    (monitor if source is client else client).sendall(data)
            self.assertIn(b"a-telltale-name", tool.communicate(timeout=PATIENCE)[0])
        self.assertNotIn(b"a-telltale-name", heard)


if __name__ == "__main__":
    main()
