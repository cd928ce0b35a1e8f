"""The `steed` command. It reaches data only through the API in steed/*.py."""
