from libc.stdint cimport uint8_t


# From whole rows of `width` bytes to their first bytes, then their second bytes, and so on. What
# is left after the last whole row stays at the end.
cdef void to_planes(const uint8_t* data, size_t size, size_t width, uint8_t* out) noexcept nogil

# The way back, for a run of pages that were each treated so.
cdef bytes from_planes(bytes planes, size_t width)
