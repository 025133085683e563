"""The parser cache holds pickles, so it must be the user's alone."""

import pytest

from nnspec.formats import grammars
from nnspec.formats.spec.syntax import tables


def test_the_cache_is_private_and_may_be_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    rules = len(grammars.parser("tosa").rules)
    (cache,) = (tmp_path / "nnspec").iterdir()
    assert cache.parent.stat().st_mode & 0o077 == 0
    cache.write_bytes(cache.read_bytes()[:1000])
    assert len(grammars.parser("tosa").rules) == rules


def test_a_folder_that_others_can_write_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "nnspec").mkdir()
    (tmp_path / "nnspec").chmod(0o777)
    grammars.parser("tosa")
    assert not list((tmp_path / "nnspec").iterdir())


@pytest.mark.parametrize("damage", [b"", b"[]", b"{}", b"null", b'{"states": []}', b"\xff\n\xff"])
def test_damaged_spec_tables_are_made_again(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    count = len(tables.load()["states"])
    (cache,) = (tmp_path / "nnspec").iterdir()
    cache.write_bytes(damage)
    assert len(tables.load()["states"]) == count and cache.read_bytes() != damage
