from steed_ext.rowwise import RowKernel

to_base: RowKernel
to_binary: RowKernel
to_hex: RowKernel
from_hex: RowKernel
from_base64: RowKernel
encode: RowKernel
decode: RowKernel
to_blob: RowKernel
url_encode: RowKernel
url_decode: RowKernel
to_uuid: RowKernel
