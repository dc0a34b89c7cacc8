"""Checks what the libraries export and need; given a compiler and Ceph's header, that too."""
import re
import sys
import unittest
from pathlib import Path

from harness import BUILD, run

HEADER = Path(__file__).parents[3] / "client/rados/librados.h"
LIBRARIES = {"libtenure.so.0": BUILD / "lib/libtenure.so",
             "librados.so.2": BUILD / "lib/compat/librados.so.2"}
CODE = re.sub(r"/\*.*?\*/", "", HEADER.read_text(), flags=re.DOTALL)
PROTOTYPES = {match[1]: match[0] for match in
              re.finditer(r"^\w[\w ]* (rados_\w+)\(.*?\);", CODE, re.MULTILINE | re.DOTALL)}


class Libraries(unittest.TestCase):
    def test_they_export_the_header_and_nothing_else(self) -> None:
        expected = {f"{name}@@LIBRADOS_14.2.0" for name in PROTOTYPES} | {"LIBRADOS_14.2.0"}
        for library in LIBRARIES.values():
            lines = run("nm", "--dynamic", "--defined-only", library).stdout.decode().splitlines()
            self.assertEqual({line.split()[-1] for line in lines}, expected)

    def test_they_have_their_names_and_need_nothing_of_a_daemon(self) -> None:
        for soname, library in LIBRARIES.items():
            dynamic = run("readelf", "--dynamic", library).stdout.decode()
            self.assertRegex(dynamic, rf"SONAME.*\[{soname}\]")
            self.assertNotRegex(dynamic, "NEEDED.*(rocksdb|uring)")


class Header(unittest.TestCase):
    def test_prototypes_and_constants_are_those_of_ceph(self) -> None:
        compiler, theirs = sys.argv[1:]
        compile_c = [compiler, "-fsyntax-only", "-Werror", "-xc", "-include"]
        run(*compile_c, theirs, "-", stdin="\n".join(PROTOTYPES.values()).encode())

        # Our enumerators, renamed, beside theirs.
        enums = "\n".join(re.findall(r"^enum \{.*?\};", CODE, re.MULTILINE | re.DOTALL))
        checks = [f'_Static_assert((int){name} == (int)OUR_{name}, "{name}");'
                  for name in re.findall(r"LIBRADOS_\w+", enums)]
        checks += [f'_Static_assert({name} == {value}, "{name}");'
                   for name, value in re.findall(r"#define (LIBRADOS_\w+) (\d+)", CODE)]
        source = "\n".join([enums.replace("LIBRADOS_", "OUR_LIBRADOS_"), *checks])
        run(*compile_c, theirs, "-", stdin=source.encode())


unittest.main(argv=[sys.argv[0], "Header" if sys.argv[1:] else "Libraries"])
