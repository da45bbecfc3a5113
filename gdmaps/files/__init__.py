"""Tables in files, as people save them. Needs the ``tables`` extra."""

from gdmaps.files.grid import ReadOptions
from gdmaps.files.reading import Table, read_table
from gdmaps.files.writing import write_csv

__all__ = ["ReadOptions", "Table", "read_table", "write_csv"]
