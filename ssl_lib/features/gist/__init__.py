"""The GIST descriptor."""
