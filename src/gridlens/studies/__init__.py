"""The experiments of the source papers, on generated data."""
