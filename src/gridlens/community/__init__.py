"""Watching homes that share PV and batteries: interaction networks and alarms. Never imports torch."""
