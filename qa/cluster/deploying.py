"""doc/deploying.md, on hosts that are network namespaces, from the packages."""
from __future__ import annotations

import json
import os
import pty
import re
import signal
import subprocess
import sys
import time
import unittest
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from harness import BUILD, PATIENCE, POOL, argv, background, main, next_line, run, scratch_folder
from hosts import NAMES, Hosts, enter_namespaces, install_packages, loop_device

MANUAL = (Path(__file__).resolve().parents[2] / "doc/deploying.md").read_text()
SECTIONS = {section.splitlines()[0]: re.findall(r"^(\w+)\$ (.*)$", section, re.MULTILINE)
            for section in MANUAL.split("\n## ")}


class Deploying(unittest.TestCase):
    programs: Path

    @classmethod
    def setUpClass(cls) -> None:
        stack = ExitStack()
        cls.addClassCleanup(stack.close)
        cls.programs = install_packages(stack.enter_context(scratch_folder()))

    def setUp(self) -> None:
        self.stack = ExitStack()
        self.addCleanup(self.stack.close)
        self.scratch = self.stack.enter_context(scratch_folder())
        self.disk = self.stack.enter_context(loop_device(self.scratch, "sdb", 1024))
        self.hosts = Hosts(self.stack, self.scratch, self.programs)
        self.type = self.hosts.type

    def _callTestMethod(self, method: Callable[[], None]) -> None:
        try:
            method()
        except Exception:
            for name, log in self.hosts.logs().items():
                print(f"--- {name}", *log.splitlines()[-12:], sep="\n", file=sys.stderr)
            raise

    def follow(self, lines: list[tuple[str, str]]) -> None:
        self.assertTrue(lines)
        for host, line in lines:
            self.type(host, line.replace("/dev/sdb", str(self.disk)))

    def report(self, command: str, host: str = "one") -> Any:
        return json.loads(self.type(host, f"tenure {command} --json"))

    def monitors(self, host: str = "one") -> dict[str, str]:
        return {mon["name"]: mon["addr"] for mon in self.report("mon ls", host)["mons"]
                if mon["state"] in ("leading", "following")}

    def answer_prompt(self, host: str, line: str, file: str) -> str:
        """All that a terminal shows of a command that fails, when the file is pasted into it."""
        ours, theirs = pty.openpty()
        self.stack.callback(os.close, ours)
        with subprocess.Popen(argv(*self.hosts.shell(host), line), stdin=theirs, stdout=theirs,
                              stderr=theirs, start_new_session=True,
                              env=self.hosts.environment(host)):
            os.close(theirs)
            shown = os.read(ours, 4096)
            os.write(ours, (self.scratch / file).read_bytes())
            with suppress(OSError):
                while more := os.read(ours, 4096):
                    shown += more
        return shown.decode()

    def test_the_manual_under_the_eyes_of_the_witness(self) -> None:
        sections = dict(SECTIONS)
        self.follow(sections.pop("The first host") + sections.pop("More hosts"))
        with background(*self.hosts.inside("one"), BUILD / "qa/cluster/witness",
                        self.hosts.conf("one"), POOL, 10 * PATIENCE, 12) as witness:
            self.assertEqual(next_line(witness), "running")
            for title in "Growing", "Replacing a monitor", "Replacing a disk":
                self.follow(sections.pop(title))
            restarting = sections.pop("Restarting")
            before = {osd["osd"]: osd["up_from"] for osd in self.report("osd dump")["osds"]}
            for number, name in enumerate(NAMES):
                self.follow([(name if host == "two" else host, line.replace(" 1", f" {number}"))
                             for host, line in restarting])
            witness.send_signal(signal.SIGTERM)
            verdict = witness.communicate(timeout=PATIENCE)[0].decode()
        print(verdict, end="")
        self.assertEqual(witness.returncode, 0, verdict)
        self.assertFalse(any(sections.values()), "the manual has commands that were not run")
        self.assertEqual(self.monitors(), {"b": "10.9.0.2:7300", "c": "10.9.0.3:7300",
                                           "d": "10.9.0.4:7300"})
        for osd in self.report("osd dump")["osds"]:
            self.assertTrue(osd["up"] and osd["in"] and osd["up_from"] > before[osd["osd"]], osd)
        self.assertEqual((self.scratch / "three/tenure/osd.2/block").resolve(), self.disk)
        self.assertAlmostEqual(self.report("osd dump")["osds"][2]["weight"] * 2,
                               self.report("osd dump")["osds"][1]["weight"], delta=0.0003)
        self.assertNotIn("client.admin", os.listdir(self.scratch / "two/tenure/keys"))

    def test_ipv6_moving_and_restoring_on_a_new_host(self) -> None:
        self.follow([
            ("one", "tenure host init [fd09::1]:7301 && tenure host token osd token"),
            # As an editor or a mail may have saved it.
            ("one", r"(printf '\xef\xbb\xbf'; fold -w 60 token | sed 's/$/\r/') > wrapped"),
            ("one", "scp wrapped two:"),
            # The OSD then starts twice in one process, on one port.
            ("one", "tenure config set osd_memory_target 256M"),
            ("two", "tenure host join osd [fd09::2]:7400 --osd-size 1G < wrapped"),
            ("two", "tenure host stop osd.0 && tenure host rebuild osd.0 && tenure host ls"),
            ("one", "tenure mon backup backup && scp backup three:"),
            ("one", "tenure pool create data --size 1 --pgs 4 && echo hello | tenure put data a -"),
            ("two", "tenure host stop && sed -i s/:7400/:7401/ $TENURE_CONF && tenure host start"),
            ("one", "tenure osd dump --json | grep -F '[fd09::2]:7401'"),
            ("one", "tenure host stop"),
            ("three", "tenure mon restore backup fd09::3 --yes"),
            ("two", "tenure host stop && sed -i '/^mon_host =/s/$/ fd09::3/' $TENURE_CONF"),
            ("two", "tenure host start")])
        self.assertEqual(self.type("three", "tenure get data a -"), "hello\n")
        self.assertEqual(self.monitors("three"), {"a": "[fd09::3]:7300"})

    def test_what_is_refused_is_left_alone(self) -> None:
        self.type("one", "tenure host init one && tenure host token osd token"
                         " && tenure host token osd brief --expire 1 && scp token brief two:")
        expired = time.monotonic() + 2
        self.type("two", f"mkdir full && touch full/thesis && mkswap {self.disk}")
        image = run("head", "-c", "1M", self.disk).stdout
        for host, line, cause in [
                ("one", "host init one:7301", "in a cluster already"),
                ("two", "host init myself", "cannot reach"),
                ("two", "host init 0.0.0.0", "cannot reach"),
                ("two", "host join osd three < token", "not an address of this host"),
                ("two", "host join osd fd09::2 < token", "both must be IPv4"),
                ("two", "host join osd two --token $(cat token)", "others can read"),
                ("two", "host join osd two < <(head -c 100 token)", "cut short"),
                ("two", "host join mon two < token", "needs a token from"),
                ("two", "host join osd two full < token", "not empty"),
                ("two", f"host join osd two {self.disk} < token", "holds data (swap)")]:
            self.assertIn(cause, self.type(host, f"tenure {line}", status=None))
        self.assertRegex(self.answer_prompt("two", "tenure host join mon two", "two/token"),
                         "^Token: \\s*tenure: .*needs a token from")
        self.assertEqual(run("head", "-c", "1M", self.disk).stdout, image)
        self.type("two", f"echo unknown data | dd of={self.disk} bs=4K conv=sync,fsync")
        self.assertIn("not all zeros", self.type(
            "two", f"tenure host join osd two {self.disk} < token", status=1))
        time.sleep(max(expired - time.monotonic(), 0))
        self.assertIn("has expired", self.type("two", "tenure host join osd two < brief", status=1))
        self.assertEqual([key["entity"] for key in self.report("auth ls")["auth_dump"]
                          if key["entity"].startswith("osd")], [])

    def test_the_systems_layout_with_a_stand_in_for_systemctl(self) -> None:
        scratch, calls = self.scratch, self.scratch / "calls"
        for folder in "upper", "work", "bin", "lib", "lib/tenure", "srv", "dev/disk/by-id":
            (scratch / folder).mkdir(parents=True)
        for node in self.disk, Path("/dev/null"), Path("/dev/urandom"):
            run("cp", "--archive", node, scratch / "dev")
        (scratch / "dev/disk/by-id/wwn-1").symlink_to("../../sdb")
        os.chown(scratch / "lib/tenure", 4242, 4242)
        (scratch / "bin/systemctl").write_text(f"""#!/bin/sh
echo "$*" >> {calls}
[ "$1" = enable ] || exit 0
exec setsid --fork setpriv --reuid=tenure --regid=tenure --clear-groups \\
    "${{2%@*}}" -c /etc/tenure/tenure.conf -i "${{2#*@}}" > /dev/null 2>&1
""")
        (scratch / "bin/systemctl").chmod(0o755)
        script = """
            mount -t overlay overlay -o lowerdir=/etc,upperdir=upper,workdir=work /etc
            mount --bind lib /var/lib
            mount --bind dev /dev
            echo tenure:x:4242:4242::/:/bin/false >> /etc/passwd
            echo tenure:x:4242: >> /etc/group
            umask 077
            tenure host init 10.9.0.1 srv /dev/sdb --osd-size 1G
            tenure pool create data --size 1 --pgs 4
            echo hello | tenure put data a -
            stat -c '%n %U %a' /etc/tenure/keys/* /etc/tenure/tenure.conf /var/lib/tenure/*/raft
            stat -c '%n %U' /dev/sdb
            cat /etc/udev/rules.d/90-tenure-osd.1.rules
            cat /etc/systemd/system/tenure-osd@0.service.d/store.conf"""
        said = run(*self.hosts.inside("one"), "unshare", "--mount", "--pid", "--mount-proc",
                   "--kill-child", "bash", "-ec", script, cwd=scratch,
                   env={"PATH": f"{scratch}/bin:{self.programs}:{os.environ['PATH']}"}).stdout
        for line in ["/etc/tenure/keys/client.admin root 600", "/etc/tenure/keys/mon.a tenure 600",
                     "/etc/tenure/keys/osd.0 tenure 600", "/etc/tenure/tenure.conf root 644",
                     "/var/lib/tenure/mon.a/raft tenure 700", f"ReadWritePaths={scratch}/srv",
                     "/dev/sdb tenure",
                     'SUBSYSTEM=="block", SYMLINK=="disk/by-id/wwn-1", OWNER="tenure"']:
            self.assertIn(line, said.decode().splitlines())
        self.assertEqual(calls.read_text().splitlines(), [
            "enable tenure-mon@a --now", "daemon-reload", "enable tenure-osd@0 --now",
            "enable tenure-osd@1 --now"])
        self.assertNotIn("client.admin", (scratch / "upper/tenure/keys/mon.a").read_text())


if __name__ == "__main__":
    enter_namespaces()
    main()
