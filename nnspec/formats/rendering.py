"""The Jinja environment that every target starts from."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import jinja2
from jinja2.bccache import Bucket

from nnspec.formats.own_folders import data_folder, private_folder


class _Cache(jinja2.FileSystemBytecodeCache):
    """A cache that is full, read-only or damaged is no reason to fail."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(Exception):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


@cache
def environment(**filters: Callable[..., Any]) -> jinja2.Environment:
    """An environment over `templates/`, with a target's own filters. Only `*.html.j2` is escaped unasked."""
    result = jinja2.Environment(
        loader=jinja2.FileSystemLoader(data_folder("templates")),
        bytecode_cache=_Cache(str(folder)) if (folder := private_folder()) else None,
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    result.filters.update(filters)
    return result
