"""From readings to findings: evidence, network, repairs."""
