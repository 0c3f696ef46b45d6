"""Clouds as pictures, with no Qt and no OpenGL, for the 3D views, the insets and the figure."""
