"""Fills a pool with every kind of object, and describes a pool, through any librados.

usage: contents.py LIBRARY CONF POOL fill|show

It is a program, so that a test need not load two libraries of one name.
"""
import random
import sys
import zlib
from ctypes import byref, c_int64, c_ubyte, c_uint64, c_void_p, create_string_buffer

from binding import Library, Place, Pool, check, omap_arguments, texts

MIB = 1 << 20


def store(pool: Pool, place: Place, data: bytes, offset: int = 0,
          xattrs: dict[bytes, bytes] | None = None, omap: dict[bytes, bytes] | None = None) -> None:
    library = pool.library
    op = library.create_write_op()
    library.write_op_write(op, data, len(data), offset)
    for name, value in (xattrs or {}).items():
        library.write_op_setxattr(op, name, value, len(value))
    library.write_op_omap_set2(op, *omap_arguments(omap or {}))
    check(library.write_op_operate(op, pool.io, pool.enter(place), byref(c_int64(10**9)), 0))
    library.release_write_op(op)


def fill(pool: Pool) -> None:
    some = random.Random(1).randbytes
    for number in range(100):
        store(pool, (b"", b"", b"plain.%d" % number), some(number * 50))
    for nspace in (b"", b"one", b"\xff two"):
        for locator in (b"", b"key"):
            store(pool, (nspace, locator, b"same name"), nspace + b"/" + locator,
                  xattrs={b"empty": b"", b"binary": some(300)}, omap={b"": b"a", b"\0": b""})
    store(pool, (b"", b"", b"large"), some(9 * MIB + 1), xattrs={b"kept": b"too"})
    store(pool, (b"", b"", b"sparse"), b"\0", offset=20 * MIB)
    store(pool, (b"", b"", b"index"), b"",
          omap={b"%d\0%d" % (key // 100, key): some(key % 9) for key in range(3000)})
    store(pool, (b"", b"", b"wide index"), b"x", omap={some(8).hex().encode(): some(MIB)
                                                       for _ in range(6)})
    for half in (b"a", b"b"):
        store(pool, (b"", b"", b"many xattrs"), b"",
              xattrs={half + b"%d" % number: half for number in range(600)})


def omap_of(pool: Pool, name: bytes) -> dict[bytes, bytes]:
    library, more, page = pool.library, c_ubyte(1), c_void_p()
    op = library.create_read_op()
    library.read_op_omap_get_vals_by_keys(op, texts([b""]), 1, byref(page), None)  # in no page
    check(library.read_op_operate(op, pool.io, name, 0))
    found = library.take_omap(page)
    library.release_read_op(op)
    while more.value:
        op = library.create_read_op()
        library.read_op_omap_get_vals2(op, max(found, default=b""), b"", 500, byref(page),
                                       byref(more), None)
        check(library.read_op_operate(op, pool.io, name, 0))
        found |= library.take_omap(page)
        library.release_read_op(op)
    return found


def describe(pool: Pool, place: Place) -> tuple[str, int]:
    """All of an object's content in a line, and its time."""
    library, name = pool.library, pool.enter(place)
    size, mtime, iterator = c_uint64(), c_int64(), c_void_p()
    check(library.stat(pool.io, name, byref(size), byref(mtime)))
    buffer = create_string_buffer(size.value + 1)
    length = check(library.read(pool.io, name, buffer, size.value + 1, 0))
    check(library.getxattrs(pool.io, name, byref(iterator)))
    # A lock's xattr is in each system's own encoding.
    xattrs = {key: value for key, value in library.take_xattrs(iterator).items()
              if not key.startswith(b"lock.")}
    parts = (buffer.raw[:length], xattrs, omap_of(pool, name))
    sums = (f"{len(part)}:{zlib.crc32(repr(part).encode()):08x}" for part in parts)
    return f"{place} {' '.join(sums)}", mtime.value


def main(path: str, conf: str, name: str, verb: str) -> None:
    pool = Pool(Library(path), conf, name)
    if verb == "fill":
        fill(pool)
    for place in sorted(pool.places()):
        print(*describe(pool, place))
    pool.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
