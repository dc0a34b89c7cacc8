"""Any librados through ctypes: `library.write(...)` calls rados_write(...)."""
from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from ctypes import (CDLL, Array, byref, c_char_p, c_int, c_uint64, c_void_p, create_string_buffer,
                    string_at)
from os import fsencode
from pathlib import Path
from typing import Any

ALL_NAMESPACES = b"\x01"
WIDE_RESULTS = {"create_write_op", "create_read_op", "get_last_version"}
Place = tuple[bytes, bytes, bytes]  # namespace, locator, name


def texts(items: Iterable[bytes]) -> Array[c_char_p]:
    listed = list(items)
    return (c_char_p * len(listed))(*listed)


def numbers(items: Iterable[int]) -> Array[c_uint64]:
    listed = list(items)
    return (c_uint64 * len(listed))(*listed)


def omap_arguments(entries: dict[bytes, bytes]) -> tuple[Any, ...]:
    """For write_op_omap_set2."""
    return (texts(entries), texts(entries.values()), numbers(map(len, entries)),
            numbers(map(len, entries.values())), len(entries))


def check(result: int) -> int:
    if result < 0:
        raise OSError(-result, "librados failed")
    return result


class Library:
    """Integers are passed in 64 bits, which serves for every narrower type too."""

    def __init__(self, path: Path | str) -> None:
        self.dll = CDLL(str(path))

    def __getattr__(self, name: str) -> Callable[..., int]:
        function = self.dll["rados_" + name]
        function.restype = c_uint64 if name in WIDE_RESULTS else c_int
        return lambda *words: int(function(*(c_uint64(word) if isinstance(word, int) else word
                                             for word in words)))

    def take_xattrs(self, iterator: c_void_p) -> dict[bytes, bytes]:
        found, name, value, size = {}, c_char_p(), c_void_p(), c_uint64()
        while not self.getxattrs_next(iterator, *map(byref, (name, value, size))) and name.value:
            found[name.value] = string_at(value, size.value)
        self.getxattrs_end(iterator)
        return found

    def take_omap(self, iterator: c_void_p) -> dict[bytes, bytes]:
        found, key, value, key_size, size = {}, c_void_p(), c_void_p(), c_uint64(), c_uint64()
        while not self.omap_get_next2(iterator, *map(byref, (key, value, key_size, size))) and key:
            found[string_at(key, key_size.value)] = string_at(value, size.value)
        self.omap_get_end(iterator)
        return found


class Pool:
    """A connection of its own to a pool, which it creates if need be."""

    def __init__(self, library: Library, conf: Path | str, name: str) -> None:
        self.library, self.cluster, self.io = library, c_void_p(), c_void_p()
        check(library.create(byref(self.cluster), None))
        check(library.conf_read_file(self.cluster, fsencode(conf)))
        check(library.conf_set(self.cluster, b"rados_osd_op_timeout", b"60"))
        check(library.connect(self.cluster))
        library.pool_create(self.cluster, name.encode())
        check(library.ioctx_create(self.cluster, name.encode(), byref(self.io)))

    def close(self) -> None:
        self.library.ioctx_destroy(self.io)
        self.library.shutdown(self.cluster)

    def put(self, name: str, data: bytes) -> None:
        check(self.library.write_full(self.io, name.encode(), data, len(data)))

    def get(self, name: str, most: int) -> bytes:
        buffer = create_string_buffer(most)
        return string_at(buffer, check(self.library.read(self.io, name.encode(), buffer, most, 0)))

    def enter(self, place: Place) -> bytes:
        """Returns the name."""
        self.library.ioctx_set_namespace(self.io, place[0])
        self.library.ioctx_locator_set_key(self.io, place[1])
        return place[2]

    def places(self) -> Iterator[Place]:
        listing, name, locator, nspace = c_void_p(), c_char_p(), c_char_p(), c_char_p()
        self.enter((ALL_NAMESPACES, b"", b""))
        check(self.library.nobjects_list_open(self.io, byref(listing)))
        while not self.library.nobjects_list_next(listing, *map(byref, (name, locator, nspace))):
            yield nspace.value or b"", locator.value or b"", name.value or b""
        self.library.nobjects_list_close(listing)
