"""What the window and the figure know of a cloud and its compressions, with no Qt."""
