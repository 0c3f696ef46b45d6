"""Between coordinates and a grid's indices, and the spacing that suits a cloud."""
