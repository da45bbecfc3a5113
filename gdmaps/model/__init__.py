"""The stages in order, and the frozen objects that a fit returns."""
