"""Readers and writers. Units and signs are converted here and nowhere else."""
