from steed_ext.rowwise import RowKernel

md5: RowKernel
