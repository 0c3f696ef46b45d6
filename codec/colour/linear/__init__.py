"""RAHT with a linear predictor and adaptive contexts: format 1's colour coder."""
