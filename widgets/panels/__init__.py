"""The panels around the 3D views."""
