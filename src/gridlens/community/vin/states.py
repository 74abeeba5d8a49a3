"""Recognising a fault that has been seen and labelled before."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import hypot
from typing import Any, Self

import pandas as pd

from gridlens.community.vin.change import ChangeNetwork
from gridlens.community.vin.graph import Edge
from gridlens.errors import InputError, Problem

FORMAT = 1
_CLEAR_MISFIT = 2.0


@dataclass(frozen=True)
class FaultStates:
    """Labelled change networks. They are compared by direction, so a mild fault matches a severe one of its kind."""

    signatures: Mapping[str, Mapping[Edge, float]] = field(default_factory=dict)

    def with_state(self, label: str, changes: ChangeNetwork) -> Self:
        """A copy that knows one more example. Examples with the same label are pooled."""
        old, new = self.signatures.get(label, {}), _signature(changes)
        pooled = {edge: old.get(edge, 0.0) + new.get(edge, 0.0) for edge in {**old, **new}}
        return type(self)({**self.signatures, label: pooled})

    def similarity(self, changes: ChangeNetwork) -> pd.Series:
        """The cosine with each known state, best first."""
        seen = _signature(changes)
        cosines = {
            label: sum(weight * seen.get(edge, 0.0) for edge, weight in known.items()) / (hypot(*known.values()) or 1)
            for label, known in self.signatures.items()
        }
        return pd.Series(cosines, dtype=float).sort_values(ascending=False)

    def match(self, changes: ChangeNetwork, *, min_similarity: float = 0.7) -> str | None:
        """The most similar label; None if no model has clearly changed, or if the change is of an unknown kind."""
        similar = self.similarity(changes).loc[lambda cosine: cosine >= min_similarity]
        changed = any(misfit > _CLEAR_MISFIT for misfit in changes.misfit.values())
        return similar.index[0] if changed and len(similar) else None

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON."""
        states = {label: [[*edge, w] for edge, w in known.items()] for label, known in self.signatures.items()}
        return {"format": FORMAT, "states": states}

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        try:
            if document["format"] != FORMAT:
                raise ValueError(f"format {document['format']!r}")
            return cls({label: {(a, b): float(w) for a, b, w in edges} for label, edges in document["states"].items()})
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            remedy = f"Give the result of `to_dict`, in format {FORMAT}"
            raise InputError(Problem("the fault states", f"cannot be read ({error})", remedy)) from error


def _signature(changes: ChangeNetwork) -> dict[Edge, float]:
    """Of length 1. Edges count as far as their target no longer fits, which mutes the effects on neighbours."""
    moves = {(e.source, e.target): (e.after - e.before) * changes.misfit.get(e.target, 0.0) for e in changes.edges}
    length = hypot(*moves.values())
    return {edge: move / length for edge, move in moves.items() if move}
