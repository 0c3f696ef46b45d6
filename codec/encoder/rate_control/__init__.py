"""The search for the candidate that meets a rate, size or quality target."""
