"""The graph study's estimators: regularised least squares on a graph."""
