"""pandapower's grid format, read and written as plain JSON.

`pandapower.from_json` imports whatever module a file names, so it is never called on the user's files.
"""

from gridlens.io.pandapower.read import read_pandapower
from gridlens.io.pandapower.write import to_pandapower_json

__all__ = ["read_pandapower", "to_pandapower_json"]
