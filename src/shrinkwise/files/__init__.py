"""Tables in files, read and written a batch at a time.

    bytes ─▶ source ─▶ cells ─▶ values                     cells + new columns ─▶ file
             delimited, parquet, workbook   parsing, numbers                       writing

A source finds the header and yields every cell as it is. Only the columns that the user named are parsed.
"""

from shrinkwise.files.cells import Batch, Layout
from shrinkwise.files.header import Columns, Role
from shrinkwise.files.table import Table, open_table
from shrinkwise.files.workbook import count_sheets
from shrinkwise.files.writing import write_table

__all__ = ["Batch", "Columns", "Layout", "Role", "Table", "count_sheets", "open_table", "write_table"]
