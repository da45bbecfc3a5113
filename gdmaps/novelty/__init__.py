"""How unlike the fitted rows a new row is, on a scale that held-out rows set."""
