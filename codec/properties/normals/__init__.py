"""Normals within an angle, predicted from the decoded surface."""
