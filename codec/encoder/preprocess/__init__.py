"""Validation, units, attribute selection and voxelisation of the source cloud."""
