"""The Jinja environment that every target starts from."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2


@cache
def environment(**filters: Callable[..., Any]) -> jinja2.Environment:
    """An environment over `templates/`, with a target's own filters. Only `*.html.j2` is escaped unasked."""
    result = jinja2.Environment(
        loader=jinja2.FileSystemLoader(str(files("nnspec.templates"))),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    result.filters.update(filters)
    return result
