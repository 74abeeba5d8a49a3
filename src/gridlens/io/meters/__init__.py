"""The meter table: one row per meter and instant."""

from gridlens.io.meters.read import read_meters
from gridlens.io.meters.write import to_meter_table

__all__ = ["read_meters", "to_meter_table"]
