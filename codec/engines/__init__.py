"""The exact product that every layer runs, and its form on each kind of device."""
