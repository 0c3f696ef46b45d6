"""The encoder's choices. All of it is free to change, as no file's decoding depends on it."""
