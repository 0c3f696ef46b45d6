"""Motion estimation. None of it is format."""
