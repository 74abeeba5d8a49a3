"""Data sets, the training loop and evaluation for the graph network."""
