"""Binary glTF 2.0. trimesh rounds linear colour to 8 bits, which loses dark shades, and ignores extensions."""
