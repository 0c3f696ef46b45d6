"""The main window, its state and its background work."""
