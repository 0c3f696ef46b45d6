"""The weights files, each shipped model's profile, and the registry that loads them onto a device."""
