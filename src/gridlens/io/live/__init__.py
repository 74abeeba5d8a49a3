"""Rows that keep coming, from a growing file or an MQTT broker, and the places to which alarms go."""
