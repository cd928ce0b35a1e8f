from steed_ext.vector cimport Container, Vector


cpdef Vector field(Vector objects, tuple names)
cdef Vector member(Container objects, str name)
