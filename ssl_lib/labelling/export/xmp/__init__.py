"""Keywords in XMP, the metadata that photo managers read."""
