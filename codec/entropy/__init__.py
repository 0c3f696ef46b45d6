"""The two range coders, and the models of plain integers."""
