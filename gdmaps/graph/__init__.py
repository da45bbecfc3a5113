"""Neighbours and edge weights."""
