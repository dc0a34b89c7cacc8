"""Calls every public method of Ceph's Python module, on the cluster of $CEPH_CONF.

It checks each answer, then prints the methods that were never called and those that gave
EOPNOTSUPP. It needs the Python that python3-rados is for.
"""
from __future__ import annotations

import errno
import json
import queue
import time
from collections.abc import Callable
from typing import Any

import rados  # type: ignore[import]

CLASSES = [each for name, each in vars(rados).items() if isinstance(each, type)
           and each.__module__ == "rados" and not issubclass(each, Exception)]
called: set[str] = set()
unsupported: set[str] = set()


class Spy:
    """Notes the methods that are called on an object of the module's."""

    def __init__(self, target: Any) -> None:
        self.target = target

    def __getattr__(self, name: str) -> Callable[..., Any]:
        owner = next(each for each in type(self.target).__mro__ if name in vars(each))

        def call(*words: Any, **options: Any) -> Any:
            called.add(f"{owner.__name__}.{name}")
            try:
                result = getattr(self.target, name)(
                    *(word.target if isinstance(word, Spy) else word for word in words), **options)
            except rados.Error as error:
                if error.errno != errno.EOPNOTSUPP:
                    raise
                return unsupported.add(f"{owner.__name__}.{name}")
            is_handle = type(result) in CLASSES and not hasattr(result, "__next__")
            return Spy(result) if is_handle else result
        return call


def same(actual: object, expected: object) -> None:
    assert actual == expected, f"{actual!r} is not {expected!r}"


def fails(kind: type[Exception], function: Callable[..., Any], *words: Any) -> None:
    try:
        function(*words)
    except kind:
        return
    raise AssertionError(f"{words} gave no {kind.__name__}")


def ignore(*_: object) -> None:
    pass


def connect() -> Spy:
    cluster = Spy(rados.Rados())
    cluster.conf_read_file()
    cluster.conf_parse_env()
    same(cluster.conf_parse_argv(["--rados-mon-op-timeout", "40", "left"]), ["left"])
    cluster.conf_set("rados_osd_op_timeout", "60")
    same(cluster.conf_get("rados_mon_op_timeout"), "40")
    same(json.loads(cluster.ping_monitor("a"))["mon_status"]["state"], "leader")
    cluster.connect()
    cluster.require_state("connected")
    return cluster


def ask(method: Callable[..., Any], *target: object, prefix: str) -> Any:
    result, output, status = method(*target, json.dumps({"prefix": prefix, "format": "json"}), b"")
    same((result, status), (0, ""))
    return json.loads(output)


def whole_cluster(cluster: Spy) -> None:
    same(str(cluster.version().target), "3.0.0")
    same(ask(cluster.mon_command, prefix="fsid")["fsid"], cluster.get_fsid())
    same(ask(cluster.mgr_command, prefix="osd ls"), [0, 1, 2])
    same(ask(cluster.osd_command, 1, prefix="status")["whoami"], 1)
    same(ask(cluster.pg_command, "1.0", prefix="query")["pgid"], "1.0")
    assert cluster.get_cluster_stats()["kb"] and cluster.get_instance_id()
    same(cluster.wait_for_latest_osdmap(), 0)
    cluster.service_daemon_register("tester", "one", {"language": "python"})
    cluster.service_daemon_update({"state": "busy"})
    daemon = ask(cluster.mon_command, prefix="service dump")["services"]["tester"]["daemons"]["one"]
    same((daemon["metadata"], daemon["status"]), ({"language": "python"}, {"state": "busy"}))
    cluster.monitor_log("info", ignore)
    cluster.monitor_log2("info", ignore)


def pools(cluster: Spy) -> None:
    cluster.create_pool("extra")
    number = cluster.pool_lookup("extra")
    same((cluster.pool_reverse_lookup(number), cluster.list_pools()), ("extra", ["data", "extra"]))
    same((cluster.get_pool_base_tier(number), cluster.get_inconsistent_pgs(number)), (number, []))
    io = cluster.open_ioctx2(number)
    io.require_ioctx_open()
    same((io.get_pool_id(), io.get_pool_name(), io.alignment()), (number, "extra", None))
    same(io.get_stats()["num_objects"], 0)
    io.application_enable("app")
    io.application_metadata_set("app", "kept", "1")
    io.application_metadata_set("app", "removed", "2")
    io.application_metadata_remove("app", "removed")
    same((io.application_list(), io.application_metadata_list("app")), (["app"], [("kept", "1")]))
    same(io.application_metadata_get("app", "kept"), "1")
    io.close()
    cluster.delete_pool("extra")
    same(cluster.pool_exists("extra"), False)


def objects(io: Spy) -> None:
    io.set_namespace("space")
    io.set_locator_key("key")
    same((io.get_namespace(), io.get_locator_key()), ("space", "key"))
    io.set_osdmap_full_try()
    io.write_full("object", b"abc")
    io.unset_osdmap_full_try()
    io.write("object", b"X", 1)
    io.append("object", b"def")
    io.writesame("object", b"12", 4, 6)
    io.trunc("object", 9)
    same((io.read("object"), io.stat("object")[0]), (b"aXcdef121", 9))
    same((io.cmpext("object", b"aX"), io.cmpext("object", b"ab")), (0, -4096))
    io.set_xattr("object", "kept", b"1")
    io.set_xattr("object", "removed", b"2")
    io.rm_xattr("object", "removed")
    same((io.get_xattr("object", "kept"), list(io.get_xattrs("object"))), (b"1", [("kept", b"1")]))

    [listed] = map(Spy, io.list_objects())
    listed.require_object_exists()
    listed.write(b"new")
    listed.seek(0)
    listed.set_xattr("other", b"3")
    listed.rm_xattr("kept")
    same((listed.read(4), listed.stat()[0], listed.get_xattr("other")), (b"newd", 9, b"3"))
    same(list(listed.get_xattrs()), [("other", b"3")])
    listed.remove()
    fails(rados.ObjectNotFound, io.remove_object, "object")


def outcome(done: Spy) -> Any:
    for wait in ("complete", "safe", "complete_and_cb", "safe_and_cb"):
        getattr(done, f"wait_for_{wait}")()
    assert done.is_complete() and done.is_safe()
    return done.get_return_value()


def asynchronous(io: Spy) -> None:
    answers = []
    started = [io.aio_write_full("aio", b"abc"), io.aio_write("aio", b"X", 1),
               io.aio_append("aio", b"d"), io.aio_writesame("aio", b"1", 2, 4),
               io.aio_setxattr("aio", "name", b"1"), io.aio_rmxattr("aio", "name")]
    io.aio_flush()
    started += [io.aio_cmpext("aio", b"aX"),
                io.aio_read("aio", 9, 0, lambda _, data: answers.append(data)),
                io.aio_stat("aio", lambda _, size, __: answers.append(size)), io.aio_remove("aio")]
    same(list(map(outcome, started)), [0, 0, 0, 0, 0, 0, 0, 6, 0, 0])
    same(answers, [b"aXcd11", 6])


def compound(io: Spy) -> None:
    op = Spy(rados.WriteOp()).create()
    op.new(rados.LIBRADOS_CREATE_EXCLUSIVE)
    op.write_full(b"abcdef")
    op.write(b"X", 1)
    op.append(b"gh")
    op.writesame(b"12", 4, 8)
    op.zero(2, 2)  # the module swaps offset and length
    op.truncate(11)
    op.set_xattr("name", b"1")
    op.rm_xattr("name")
    op.set_flags(rados.LIBRADOS_OP_FLAG_FAILOK)
    io.set_omap(op, tuple("abcde"), (b"1", b"2", b"3", b"4", b"5"))
    io.remove_omap_keys(op, ("a",))
    io.remove_omap_range2(op, "d", "e")
    io.operate_write_op(op, "compound")
    op.release()
    same(io.read("compound"), b"aX\0\0efgh121")

    op = Spy(rados.ReadOp()).create()
    op.cmpext(b"aX")
    op.set_flags()
    pages = [io.get_omap_vals(op, "b", "", 9), io.get_omap_keys(op, "", 2),
             io.get_omap_vals_by_keys(op, ("a", "b"))]
    io.operate_read_op(op, "compound")
    same([[key for key, _ in page] for page, _ in pages], [["c", "e"], ["b", "c"], ["b"]])
    op.release()

    op = io.create_write_op()
    op.assert_version(io.get_last_version())
    op.cmpext(b"aX")
    op.omap_cmp("b", "2")
    io.clear_omap(op)
    same(outcome(io.operate_aio_write_op(op, "compound")), 0)
    io.release_write_op(op)

    op = io.create_read_op()
    page, _ = io.get_omap_keys(op, "", 9)
    same((outcome(io.operate_aio_read_op(op, "compound")), list(page)), (0, []))
    io.release_read_op(op)

    op = io.create_write_op()
    op.remove()
    io.operate_write_op(op, "compound")
    fails(rados.ObjectNotFound, io.stat, "compound")


def locks_and_methods(io: Spy) -> None:
    io.lock_exclusive("locked", "lock", "mine")
    fails(rados.ObjectBusy, io.lock_shared, "locked", "lock", "other", "tag")
    io.unlock("locked", "lock", "mine")
    io.lock_shared("locked", "lock", "other", "tag")
    length, output = io.execute("locked", "lock", "list_locks", b"")
    assert length and b"lock" in output
    same(outcome(io.aio_execute("locked", "lock", "list_locks", b"")), length)
    op = io.create_write_op()
    op.execute("no such", "class", b"")
    fails(rados.PermissionError, io.operate_write_op, op, "locked")


def watches(io: Spy) -> None:
    heard: queue.Queue[object] = queue.Queue()
    io.write_full("watched", b"")
    watch = io.watch("watched", lambda _, __, watch_id, data: heard.put((watch_id, data)))
    assert watch.check().total_seconds() >= 0
    assert io.notify("watched", "first")
    same(heard.get(timeout=60), (watch.get_id(), b"first"))
    outcome(io.aio_notify("watched", lambda _, result, acks, late: heard.put(len(acks)), "second"))
    same([heard.get(timeout=60), heard.get(timeout=60)], [(watch.get_id(), b"second"), 1])
    watch.close()


def snapshots(cluster: Spy) -> None:
    io = cluster.open_ioctx("data")
    io.write_full("kept", b"old")
    io.create_snap("snap")
    io.write_full("kept", b"new")
    same([snap.name for snap in io.list_snaps()], ["snap"])
    assert abs(io.lookup_snap("snap").get_timestamp().timestamp() - time.time()) < 3600
    io.snap_rollback("kept", "snap")
    io.remove_snap("snap")
    same(io.read("kept"), b"old")

    cluster.create_pool("managed")
    io = cluster.open_ioctx("managed")
    io.write_full("kept", b"old")
    snap = io.create_self_managed_snap()
    io.set_self_managed_snap_write([snap])
    io.write_full("kept", b"new")
    past = io.dup()
    past.set_read(snap)
    same((past.read("kept"), io.read("kept")), (b"old", b"new"))
    io.rollback_self_managed_snap("kept", snap)
    io.remove_self_managed_snap(snap)
    same(io.read("kept"), b"old")


def fencing(cluster: Spy) -> None:
    other = connect()
    io = other.open_ioctx("data")
    cluster.blocklist_add(other.get_addrs(), 60)
    other.wait_for_latest_osdmap()
    fails(rados.Error, io.write_full, "fenced", b"")
    other.shutdown()


def main() -> None:
    cluster = connect()
    whole_cluster(cluster)
    pools(cluster)
    for use in (objects, asynchronous, compound, locks_and_methods, watches):
        use(cluster.open_ioctx("data"))
    snapshots(cluster)
    fencing(cluster)
    cluster.shutdown()
    public = {f"{each.__name__}.{name}" for each in CLASSES for name in vars(each)
              if not name.startswith("_") and callable(getattr(each, name))}
    assert len(public) > 100
    print(json.dumps({"uncalled": sorted(public - called), "unsupported": sorted(unsupported)}))


if __name__ == "__main__":
    main()
