"""The `steed` command. It uses only the public API."""
