"""ASTM E57, through the libE57Format in pye57. pye57's own classes cut colour to 8 bits and drop unknown fields."""
