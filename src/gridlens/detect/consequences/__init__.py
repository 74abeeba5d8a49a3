"""What each error cost, from its areas' voltages and currents with and without its repair, and all other repairs made."""

from gridlens.detect.consequences.comparison import Comparison
from gridlens.detect.consequences.study import Consequence, consequences

__all__ = ["Comparison", "Consequence", "consequences"]
