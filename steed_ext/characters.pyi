from steed_ext.rowwise import RowKernel

lower: RowKernel
upper: RowKernel
strip_accents: RowKernel
reverse: RowKernel
