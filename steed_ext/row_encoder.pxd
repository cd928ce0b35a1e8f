from steed_ext.builder cimport Column
from steed_ext.memory cimport Buffer
from steed_ext.packing cimport PageWriter
from steed_ext.tree cimport Tree


# Writes each document as a binary record, and returns their sizes as int64. `columns` is by ID.
cdef Buffer write_records(PageWriter out, Tree tree, Column** columns)
