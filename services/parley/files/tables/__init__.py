"""Options from spreadsheets.

`delimited` and `workbook` read rows of cells, `layout` finds the table among them, `odd_rows` holds
each row against the rest, and `columns` types each column. What has two readings is refused.
"""
