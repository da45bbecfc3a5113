"""The one column typer, for files and data frames. It needs pandas, so is imported with a frame."""
