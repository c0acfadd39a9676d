"""Neighbours, weights, Laplacians and linear solvers, on arrays alone."""
