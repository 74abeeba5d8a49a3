"""Why the network answers as it does: explainers, their fidelity, and embeddings."""
