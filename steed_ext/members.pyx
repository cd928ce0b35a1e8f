"""Turns an object's columns, one for each key, into its members."""

from steed_ext.gather cimport concat
from steed_ext.kinds cimport STRING
from steed_ext.memory cimport Rows, filled_rows
from steed_ext.text cimport text_in
from steed_ext.vector cimport Container, Strings, Vector, integer_vector, whole_vector

from steed_ext.pairing import bucket, integer_rows
from steed_ext.sorting import order_by


def by_key(Py_ssize_t objects, list columns not None):
    """A column is (the object that owns each value, their one key or each one's, the values)."""
    cdef Strings names = Strings()
    for _, key, _ in columns:
        names.add(text_in(key if isinstance(key, bytes) else b""))
    cdef Vector named = whole_vector(names, STRING, names.size)
    cdef Vector keys = concat([
        named.take(filled_rows(len(owners), i)) if isinstance(key, bytes) else key
        for i, (owners, key, _) in enumerate(columns)
    ])
    all_owners = integer_rows(concat([integer_vector(column[0]) for column in columns]))
    offsets, rows = bucket(all_owners, objects)
    cdef Rows order = order_by([(keys, False, False)], runs=(offsets, rows))
    values = concat([column[2] for column in columns]).take(order)
    return Container(offsets, values, keys.take(order))
