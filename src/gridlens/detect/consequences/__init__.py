"""What each error cost, from the power flow of its areas with and without its repair, and all other repairs made."""

from gridlens.detect.consequences.comparison import Comparison
from gridlens.detect.consequences.study import Consequence, consequences

__all__ = ["Comparison", "Consequence", "consequences"]
