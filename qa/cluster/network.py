"""Ways to part daemons and clients from each other."""
from __future__ import annotations

import os
import select
import shutil
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from harness import Cluster, run

SKIPPED = 77  # ctest's SKIP_RETURN_CODE
UNSHARE = ["unshare", "--net", "--map-root-user"]
IN_NAMESPACE = "TENURE_TEST_NAMESPACE"


def enter_namespace() -> None:
    """Starts this program again in a network namespace of its own, unless it is there."""
    if IN_NAMESPACE not in os.environ:
        os.environ["PATH"] += ":/usr/sbin:/sbin"
        probe = [*UNSHARE, "sh", "-c", "ip link set lo up && nft add table ip probe"]
        if not shutil.which("unshare") or subprocess.run(probe, check=False).returncode:
            print("skipped: this needs a network namespace, ip and nft")
            sys.exit(SKIPPED)
        os.environ[IN_NAMESPACE] = "1"
        os.execvp("unshare", [*UNSHARE, sys.executable, *sys.argv])
    run("ip", "link", "set", "lo", "up")


def use_firewall_if_asked() -> None:
    if "--firewall" in sys.argv:
        enter_namespace()
        sys.argv.remove("--firewall")


def address(daemon: str) -> str:
    kind, name = daemon.split(".")
    return f"127.0.2.{int(name) + 1}" if kind == "osd" else f"127.0.1.{ord(name) - ord('a') + 1}"


def add_firewall_rules(kind: str, daemon: str, other: str | None) -> None:
    verdict = {"partition": "drop", "refuse": "reject with tcp reset"}[kind]
    ends = address(daemon), address(other) if other else "127.0.1.0-127.0.2.255"
    rules = [f"add rule ip faults input ip saddr {a} ip daddr {b} ip protocol tcp {verdict}"
             for a, b in (ends, ends[::-1])]
    if kind == "refuse":  # the firewall's own resets must get through
        rules.append("insert rule ip faults input tcp flags & rst == rst accept")
    run("nft", ";".join(["add table ip faults",
                         "add chain ip faults input { type filter hook input priority 0; }",
                         *rules]))


def remove_firewall_rules() -> None:
    run("nft", "add table ip faults; delete table ip faults")


@contextmanager
def cut(cluster: Cluster, kind: str, daemon: str, *others: str) -> Iterator[None]:
    """A partition, or refusals, between a daemon and `others`, or else all other daemons."""
    firewall = IN_NAMESPACE in os.environ
    # Daemons take up a rule one by one. With the monitors first, it cannot hear that it is down.
    monitors: list[str | None] = [name for name in cluster.pids() if name.startswith("mon")]
    try:
        for other in others or monitors + [None]:
            if firewall:
                add_firewall_rules(kind, daemon, other)
            else:
                cluster.fault(kind, daemon, *filter(None, [other]))
        yield
    finally:
        if firewall:
            remove_firewall_rules()
        else:
            cluster.fault("heal")


def monitor_address(cluster: Cluster) -> tuple[str, int]:
    line = next(line for line in cluster.conf.read_text().splitlines() if "mon_host" in line)
    host, port = line.split()[2].split(":")
    return host, int(port)


class MonitorRelay:
    """Carries a client's traffic to mon.a until it is closed, so that one client can be cut off."""

    def __init__(self, cluster: Cluster) -> None:
        self.target = monitor_address(cluster)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.closing = threading.Event()
        self.thread = threading.Thread(target=self.relay)
        self.thread.start()

    def relay(self) -> None:
        other_end: dict[socket.socket, socket.socket] = {}
        while not self.closing.is_set():
            for ready in select.select([self.listener, *other_end], [], [], 0.02)[0][:1]:
                if ready is self.listener:
                    near, far = self.listener.accept()[0], socket.create_connection(self.target)
                    other_end |= {near: far, far: near}
                elif not self.pass_on(ready, other_end[ready]):
                    other_end.pop(other_end[ready]).close()
                    other_end.pop(ready).close()
        for end in (self.listener, *other_end):
            end.close()

    @staticmethod
    def pass_on(source: socket.socket, sink: socket.socket) -> bool:
        with suppress(ConnectionError):
            sink.sendall(data := source.recv(65536))
            return bool(data)
        return False

    def close(self) -> None:
        self.closing.set()
        self.thread.join()
