"""Options from spreadsheets.

`delimited` and `workbook` read rows of cells, `layout` finds the table among them, and `columns`
types each column as a whole. What has two readings is refused, with the name of its cell.
"""
