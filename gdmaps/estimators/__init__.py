"""The public estimators. Each fit reads as the stages of the method."""
