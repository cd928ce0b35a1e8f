"""The blocking operators, for rows that do not fit in memory.

An operator that runs out of room drops what it holds, and its input is run again into one of
these. They cut the rows into pieces in a temporary file, and give each to the ordinary operator.
"""
