"""Runs imports and queries as tasks on Dask. Nothing imports it until a cluster is asked for."""
