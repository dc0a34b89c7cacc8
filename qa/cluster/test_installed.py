"""What an installation adds: `tenure run`, completion, and the units' stop hook."""
import os
import shutil
import subprocess

from harness import BUILD, TOOL, ClusterTest, is_dead, main, refusal, run, until

COMPLETE = """source <("$1" completion)
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_tenure
echo "${COMPREPLY[*]}"
"""


def offers(*words):
    return sorted(run("bash", "-c", COMPLETE, "bash", TOOL, *words).stdout.decode().split())


class Installed(ClusterTest):
    def test_completion(self):
        self.assertEqual(offers("pla"), ["plan"])
        self.assertEqual(offers("-c", "pool", "plan", ""),
                         ["compare", "generate", "solve", "train"])
        self.assertEqual(offers("--conf", "=", "x", "plan", "tr"), ["train"])
        self.assertEqual(offers("plan", "train", "--seed", "1", ""),
                         ["actor-critic", "graph", "ppo"])
        self.assertEqual(offers("plan", "train", "--e"), ["--episodes"])
        self.assertEqual(offers("pg", "mark-unfound-lost", "1.0", ""), ["delete", "revert"])
        for words in (("-c", ""), ("plan", "solve", ""), ("run", "--", "-"), ("$(exit)]", "")):
            self.assertEqual(offers(*words), [])

    def test_run_passes_on_arguments_status_and_an_absolute_configuration(self):
        conf = self.scratch / "my conf"
        conf.touch()
        script = 'printf "%s\\n" "$TENURE_CONF" "$CEPH_CONF" "$LD_LIBRARY_PATH" "$@"; exit 7'
        done = run(TOOL, "-c", conf.name, "run", "--", "sh", "-c", script, "sh", "--help", "a b",
                   status=7, cwd=self.scratch, env=os.environ | {"LD_LIBRARY_PATH": "/other"})
        self.assertEqual(done.stdout.decode().splitlines(), [
            str(conf.resolve()), str(conf.resolve()), f"{BUILD}/bin/../lib/tenure:/other",
            "--help", "a b"])
        self.assertIn("cannot run", refusal("-c", conf, "run", self.scratch / "none", status=127))
        self.assertIn("cannot read", refusal("-c", self.scratch / "none", "run", "true"))

    def test_run_never_leaves_a_program_to_the_systems_library(self):
        (self.scratch / "a:b/bin").mkdir(parents=True)
        command = (shutil.copy(TOOL, self.scratch / "a:b/bin"), "-c", os.devnull, "run", "true")
        self.assertIn(b"librados.so.2: No such file", run(*command, status=1).stderr)
        (self.scratch / "a:b/lib").symlink_to(BUILD / "lib")
        self.assertIn(b"the loader cannot", run(*command, status=1).stderr)

    def test_the_stop_hook_proves_a_death_that_the_monitor_cannot_and_no_other(self):
        if subprocess.run(("unshare", "-rm", "true"), check=False).returncode:
            self.skipTest("there are no user namespaces")
        cluster = self.cluster
        store, hidden = cluster.dir / "osd.0", self.scratch / "hidden"
        hook = (BUILD / "bin/tenure-osd", "-c", cluster.conf, "-i", 0, "--prove-dead")
        cluster.create(osds=1)
        cluster.stop("mon.a")
        self.assertIn(b"cannot tell the monitors", run(*hook, status=1).stderr)
        # As on another machine, the monitor does not see the store.
        run("unshare", "-rm", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', store,
            TOOL, "cluster", "start", cluster.dir, "mon.a")
        until(lambda: cluster.osd(0)["up"], "osd.0 is up")
        self.assertIn(b"still holds its store's lock", run(*hook, status=1).stderr)

        cluster.kill("osd.0")
        (store / "block").rename(hidden)
        (store / "block").touch()
        self.assertIn(b"proves nothing", run(*hook, status=1).stderr)
        hidden.replace(store / "block")
        self.assertFalse(is_dead(cluster.osd(0)))

        for _ in "first", "again":
            run(*hook)
            self.assertTrue(is_dead(cluster.osd(0)))
        cluster.start("osd.0")
        self.assertTrue(cluster.osd(0)["up"])


if __name__ == "__main__":
    main()
