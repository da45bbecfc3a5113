"""The two rules for weighing edges. Each owns its graph, its spectrum and its extension."""
