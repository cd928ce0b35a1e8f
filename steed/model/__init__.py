"""What every floor shares: kinds, paths, shapes, operations on vectors, and errors."""
