"""Commands that regenerate the data files of the default classifier."""
