"""LAS and LAZ. A header and its records are kept as bytes; laspy gives the standard fields of a point."""
