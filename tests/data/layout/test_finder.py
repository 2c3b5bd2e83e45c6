"""The quick ways of taking a path apart agree with the standard library's."""

import posixpath
from itertools import product

from mismatch_audit.data.layout.finder import without_suffix


def test_a_suffix_is_what_posixpath_takes_it_for():
    for letters in (each for length in range(7) for each in product("a./", repeat=length)):
        path = "".join(letters)
        assert without_suffix(path) == posixpath.splitext(path)[0]
