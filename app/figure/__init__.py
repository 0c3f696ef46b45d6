"""The publication figure, drawn with no display and no OpenGL."""

from viewpcgc.app.figure.export import save_figure

__all__ = ["save_figure"]
