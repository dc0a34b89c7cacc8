"""Prints what rados_inconsistent_pg_list says of a pool, a PG to a line.

usage: inconsistent.py LIBRARY CONF POOL
"""
import sys
from ctypes import create_string_buffer

from binding import Library, Pool, check


def main() -> None:
    library = Library(sys.argv[1])
    pool = Pool(library, sys.argv[2], sys.argv[3])
    number = library.ioctx_get_id(pool.io)
    room = check(library.inconsistent_pg_list(pool.cluster, number, None, 0))
    names = create_string_buffer(b"?" * room, room)
    assert library.inconsistent_pg_list(pool.cluster, number, names, room) == room
    *listed, last, rest = names.raw.decode().split("\0")
    assert not last and not rest, "an empty name ends the list"
    for name in listed:
        print(name)


if __name__ == "__main__":
    main()
