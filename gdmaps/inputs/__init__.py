"""Arrays, tables and targets in; checked, encoded arrays out."""
