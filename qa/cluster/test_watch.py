"""A watcher in a process of its own, while primaries die and it is paused or fenced."""
import os
import signal

from harness import BUILD, PATIENCE, POOL, ClusterTest, background, main, next_line, run

BELL = [BUILD / "qa/cluster/bell", POOL, "bell"]


class Watch(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        self.cluster.create()
        self.cluster.create_pool(pgs=1)
        self.cluster.put("bell", b"")
        self.environment = os.environ | {"TENURE_CONF": str(self.cluster.conf)}
        self.watcher = self.stack.enter_context(background(*BELL, "watch", env=self.environment))
        self.address = next_line(self.watcher)

    def notify(self, text: str, milliseconds: int = 1000 * PATIENCE) -> list[bytes]:
        return run(*BELL, "notify", text, milliseconds, env=self.environment).stdout.split()

    def kill_primary(self) -> str:
        primary = self.cluster.primary_of("bell")
        self.cluster.kill(f"osd.{primary}")
        self.cluster.wait_down(primary)
        return f"osd.{primary}"

    def test_a_new_primary_waits_for_the_watcher_or_tells_it_what_it_missed(self) -> None:
        self.watcher.send_signal(signal.SIGSTOP)
        killed = self.kill_primary()
        with background(*BELL, "notify", "one", 1000 * PATIENCE, env=self.environment) as notifier:
            self.watcher.send_signal(signal.SIGCONT)
            self.assertEqual(next_line(notifier), "1 0")
        self.assertEqual(next_line(self.watcher), "one")

        self.watcher.send_signal(signal.SIGSTOP)
        self.cluster.start(killed)
        self.cluster.wait_clean()
        self.assertEqual(self.notify("missed", 10), [b"0", b"1"])
        self.kill_primary()
        self.watcher.send_signal(signal.SIGCONT)
        self.assertEqual(next_line(self.watcher), "ENOTCONN")

    def test_an_operator_fences_a_client_and_lifts_the_fence(self) -> None:
        self.assertIn("is not one client", self.cluster.refusal("blocklist", "add", "10.0.0.1"))
        self.cluster.tool("blocklist", "add", self.address, "--expire", 500)
        self.assertEqual(next_line(self.watcher), "ENOTCONN")
        self.assertEqual(self.notify("nobody"), [b"0", b"0"])
        listed = self.cluster.report("blocklist", "ls")
        self.assertEqual([(each["addr"], each["expire"]) for each in listed], [(self.address, 500)])
        self.cluster.tool("blocklist", "rm", self.address)
        self.assertEqual(self.cluster.report("blocklist", "ls"), [])


if __name__ == "__main__":
    main()
