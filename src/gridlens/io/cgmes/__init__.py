"""CGMES 2.4.15 and 3.0: CIM objects in RDF/XML."""

from gridlens.io.cgmes.read import read_cgmes

__all__ = ["read_cgmes"]
