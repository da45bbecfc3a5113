"""Estimates of the target's values and gradients."""
