"""TOSA graphs and test folders, of every version from 0.50 to 1.0."""

from nnspec.formats.tosa.folder import marked_to_fail, read_folder, read_graph
from nnspec.formats.tosa.writer import folder_files

__all__ = ["folder_files", "marked_to_fail", "read_folder", "read_graph"]
