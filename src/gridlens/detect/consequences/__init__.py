"""What each error cost, from its areas with and without its repair, and with all other repairs made."""

from gridlens.detect.consequences.comparison import Comparison
from gridlens.detect.consequences.study import Consequence, consequences

__all__ = ["Comparison", "Consequence", "consequences"]
