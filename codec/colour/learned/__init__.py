"""RAHT with a network that predicts each level and one that filters it: format 2's colour coder.

Its floats take only +, −, ×, ÷ and roots, each rounded by itself and in a fixed order, so every machine agrees.
"""
