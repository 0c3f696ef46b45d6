"""The two linked 3D views."""
