"""Steed's Cython kernels. They know buffers, not SQL or files, and never import `steed`."""
