"""Options from spreadsheets: rows are read, the table is found, and each column is typed."""
