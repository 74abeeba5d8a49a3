"""The compiled walk down a forest. It has a module of its own because numba takes half a second to start."""

from typing import Any

import numpy as np

from gridlens.grid.compiled import compiler

LANES = 16


@compiler()
def walk(x: Any, roots: Any, children: Any, feature: Any, threshold: Any, value: Any) -> Any:
    # Several rows descend each tree in step and without branches, so their memory reads overlap.
    total = np.zeros(len(x))
    nodes = np.empty(LANES, np.uint32)
    for root in roots:
        for start in range(0, len(x), LANES):
            nodes[:] = root
            moved = True
            while moved:
                moved = False
                for lane in range(LANES):
                    node = nodes[lane]
                    child = children[node, np.uint32(x[np.uint32(start + lane), feature[node]] > threshold[node])]
                    nodes[lane] = child
                    moved |= child != node
            for lane in range(LANES):
                total[start + lane] += value[nodes[lane]]
    return total / len(roots)
