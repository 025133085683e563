"""TOSA graphs and test folders, of every version from 0.50 to the 1.1 draft."""

from nnspec.formats.files import Content
from nnspec.formats.tosa.reading.folder import read_folder, read_graph
from nnspec.model.testcase import AllowedErrors, TestCase

__all__ = ["folder_files", "read_folder", "read_graph"]


def folder_files(
    test: TestCase, allowed_errors: AllowedErrors, version: str = "1.0", with_text: bool = True
) -> list[tuple[str, Content]]:
    """The names and contents of a test folder's files, with `desc.json` last. The text, `test.json`, is for people."""
    from nnspec.formats.tosa.writing import writer  # reading does not need Jinja

    return writer.render(test, allowed_errors, version, with_text)
