"""Hosts that are network namespaces on one bridge, with the built packages and no checkout."""
from __future__ import annotations

import os
import pwd
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from harness import BUILD, CRASH, background, next_line, run
from network import SKIPPED

NAMES = ["one", "two", "three", "four"]
USER = pwd.getpwnam("nobody")
# Every process, mount and link ends with the test, however that ends.
UNSHARE = ["unshare", "--net", "--mount", "--pid", "--mount-proc", "--kill-child"]
SCP = """#!/bin/bash
host=${!#}
cp -- "${@:1:$#-1}" "$HOME/../${host%:}"
"""


def enter_namespaces() -> None:
    """Starts this program again, apart from the machine's network."""
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    if os.getpid() == 1:
        return
    probe = [*UNSHARE, "sh", "-c", "ip link add probe type bridge && ip link add type veth"]
    if os.geteuid() or subprocess.run(probe, check=False).returncode:
        print("skipped: this needs root, with the right to make network namespaces")
        sys.exit(SKIPPED)
    os.execvp("unshare", [*UNSHARE, sys.executable, "-B", *sys.argv])


def install_packages(folder: Path) -> Path:
    """Gives the folder of the programs."""
    folder.chmod(0o755)
    # Finding their dependencies and compressing them take most of the time, and change no file.
    run("cpack", "-G", "DEB", "-B", folder / "packages", "-D", "CPACK_DEBIAN_PACKAGE_SHLIBDEPS=OFF",
        "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=none", cwd=BUILD)
    for package in (folder / "packages").glob("*.deb"):
        run("dpkg-deb", "--extract", package, folder / "root")
    scp = folder / "root/usr/bin/scp"
    scp.write_text(SCP)
    scp.chmod(0o755)
    return scp.parent


@contextmanager
def loop_device(folder: Path, name: str, megabytes: int) -> Iterator[Path]:
    """A node in `folder` that the user owns, of a blank device that goes when it is closed."""
    image, node = folder / f"{name}.image", folder / name
    with image.open("wb") as file:
        file.truncate(megabytes << 20)
    device = run("losetup", "--find", "--show", image).stdout.decode().strip()
    with open(device, "rb"):
        run("losetup", "--detach", device)
        os.mknod(node, 0o60600, os.stat(device).st_rdev)
        os.chown(node, USER.pw_uid, USER.pw_gid)
        yield node


class Hosts:
    """Host number N, from 1, is 10.9.0.N and fd09::N. Its name stands for the first."""

    def __init__(self, stack: ExitStack, folder: Path, programs: Path) -> None:
        self.folder, self.programs, self.anchors = folder, programs, {}
        folder.chmod(0o755)
        (folder / "hosts").write_text("127.0.0.1 localhost\n127.0.1.1 myself\n" + "".join(
            f"10.9.0.{number} {name}\n" for number, name in enumerate(NAMES, 1)))
        run("mount", "--bind", folder / "hosts", "/etc/hosts")
        stack.callback(run, "umount", "--lazy", "/etc/hosts")
        run("ip", "link", "add", "switch", "up", "type", "bridge")
        stack.callback(run, "ip", "link", "delete", "switch")
        for number, name in enumerate(NAMES, 1):
            anchor = stack.enter_context(background(
                "unshare", "--net", "--uts", "sh", "-c", f"hostname {name}; echo; read _"))
            next_line(anchor)
            self.anchors[name] = anchor.pid
            run("ip", "link", "add", f"to{anchor.pid}", "up", "master", "switch", "type", "veth",
                "peer", "name", "wire", "netns", anchor.pid)
            run(*self.inside(name), "ip", "-batch", "-", stdin=(
                f"link set lo up\nlink set wire up\naddress add 10.9.0.{number}/24 dev wire\n"
                f"address add fd09::{number}/64 dev wire nodad\n").encode())
            (folder / name).mkdir()
            os.chown(folder / name, USER.pw_uid, USER.pw_gid)
        stack.callback(self.end)

    def inside(self, host: str) -> list[object]:
        return ["nsenter", "--target", self.anchors[host], "--net", "--uts"]

    def conf(self, host: str) -> Path:
        return self.folder / host / "tenure/tenure.conf"

    def shell(self, host: str) -> list[object]:
        """Runs the line that follows there, as the unprivileged user."""
        return [*self.inside(host), "setpriv", f"--reuid={USER.pw_uid}", f"--regid={USER.pw_gid}",
                "--clear-groups", "bash", "-o", "pipefail", "-c"]

    def environment(self, host: str) -> dict[str, str]:
        return {"HOME": str(self.folder / host), "TENURE_CONF": str(self.conf(host)),
                "PATH": f"{self.programs}:/usr/bin:/bin:/usr/sbin"}

    def type(self, host: str, line: str, **options: Any) -> str:
        """Gives all that the line printed."""
        done = run(*self.shell(host), line, cwd=self.folder / host, env=self.environment(host),
                   **options)
        return (done.stdout + done.stderr).decode()

    def logs(self) -> dict[str, str]:
        return {str(log.relative_to(self.folder)): log.read_text(errors="replace")
                for log in sorted(self.folder.glob("*/tenure/log/*"))}

    def end(self) -> None:
        for host in reversed(NAMES):
            if self.conf(host).exists():
                self.type(host, "tenure host stop")
        for name, log in self.logs().items():
            if CRASH.search(log):
                raise AssertionError(f"{name} crashed:\n{log[-3000:]}")
