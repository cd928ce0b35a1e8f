"""The tables that imports keep."""

REJECTS = "steed_rejects"
IMPORTS = "steed_imports"  # It can be queried and changed, but lists of tables leave it out.
