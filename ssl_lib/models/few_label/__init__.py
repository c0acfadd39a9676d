"""The default classifier. docs/classifier.md gives its equations.

Score arrays have the shape (n_classes, n_nodes), since NumPy reduces across long rows many times
faster than along short ones. A node is a distinct row of X.
"""
