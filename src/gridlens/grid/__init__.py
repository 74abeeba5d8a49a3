"""The frozen grid and readings, their areas, and power flow."""
