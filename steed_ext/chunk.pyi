COLUMNS: int
ROWS: int
