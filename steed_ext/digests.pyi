from steed_ext.rowwise import RowKernel

md5: RowKernel
sha1: RowKernel
sha256: RowKernel
