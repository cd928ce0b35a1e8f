"""The layouts of a part. `chunk.pxd` defines them; this module shows them to Python."""
