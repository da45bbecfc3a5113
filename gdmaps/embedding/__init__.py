"""From a weighted graph to coordinates."""
