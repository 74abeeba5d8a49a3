"""OpenDSS models. The engine interprets the elements, but never sees the user's script."""

from gridlens.io.opendss.read import read_opendss

__all__ = ["read_opendss"]
