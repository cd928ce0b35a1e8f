"""The catalog, part files and the cache of decoded parts."""
