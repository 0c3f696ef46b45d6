"""Every per-point attribute but colour: exact columns, normals within an angle, and the order of points."""
