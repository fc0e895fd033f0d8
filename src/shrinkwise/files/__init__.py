"""Tables in files, read and written a batch at a time.

    bytes ─▶ source ─▶ cells ─▶ values                     cells + new columns ─▶ file
             delimited, parquet, workbook   parsing, numbers                       writing

A source finds the header and yields every cell as it is. Only the columns that the user named are parsed.
"""

from shrinkwise.files.cells import Batch, OutputSchema
from shrinkwise.files.header import Role, Roles
from shrinkwise.files.table import FileTable, open_table
from shrinkwise.files.workbook import count_sheets
from shrinkwise.files.writing import write_table

__all__ = ["Batch", "FileTable", "OutputSchema", "Role", "Roles", "count_sheets", "open_table", "write_table"]
