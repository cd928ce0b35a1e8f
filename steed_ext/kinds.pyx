"""Tags and tag sets. `kinds.pxd` defines them; this module shows them to Python."""
