from steed_ext.memory import Rows
from steed_ext.rowwise import RowKernel
from steed_ext.vector import Vector

substring: RowKernel
left: RowKernel
right: RowKernel
count_bytes: RowKernel
position: RowKernel
contains: RowKernel
starts_with: RowKernel
ends_with: RowKernel
trim_left: RowKernel
trim_right: RowKernel
trim: RowKernel
replace: RowKernel
translate: RowKernel
split: RowKernel
split_part: RowKernel
repeat: RowKernel
pad_left: RowKernel
pad_right: RowKernel
first_code: RowKernel
character: RowKernel
hamming: RowKernel
levenshtein: RowKernel
MAX_TEXT: int
MAX_COMPARED: int

def join_text(a: Vector, b: Vector) -> Vector: ...
def join_runs(offsets: Rows, items: Vector, separators: Vector) -> Vector: ...
def count_characters(values: Vector) -> Vector: ...
