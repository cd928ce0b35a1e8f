"""Runs plans: operators, the pipelines that they form, and the threads that pull those."""
