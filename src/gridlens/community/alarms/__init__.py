"""Alarms from each mechanism's own residual.

A `Mechanism` says what a part should have done. A `Check` adds the noise and the thresholds that held-out history
gave. The `Watch` runs all checks row by row, decides whom to blame, and opens and clears each `Alarm`.
"""
