from steed_ext.memory import Buffer
from steed_ext.vector import Vector

def csv_lines(
    columns: list[Vector], delimiter: int, escape_formulas: bool
) -> tuple[Buffer, int]: ...
def markdown_lines(columns: list[Vector]) -> Buffer: ...
