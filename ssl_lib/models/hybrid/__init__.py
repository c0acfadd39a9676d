"""The hybrid study's estimators, on isotropic Gaussians."""
