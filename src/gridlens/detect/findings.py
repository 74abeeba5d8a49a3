"""A finding, in the user's own names."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any

from gridlens.grid.edits import Edit

LINE_KINDS = ("misconnected_line", "wrong_impedance")
LISTED = 0.1
"""Findings of at least this probability are reported."""
REPAIRED = 0.5
"""Findings of at least this probability are repaired."""


@dataclass(frozen=True, slots=True)
class Alternative:
    """Another explanation of the same readings."""

    kind: str
    element: str
    repair: dict[str, Any]
    probability: float

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "element": self.element, "repair": self.repair, "probability": self.probability}


@dataclass(frozen=True, slots=True)
class Finding:
    """One suspected error.

    `probability` is that `kind` and `element` are right, where elements that no meter can tell apart count as one.
    `error_probability` is that this or one of the `alternatives` is. `evidence_sd` is how clearly the readings show
    it, in standard deviations. For a misconnected line, `buses` are the moved bus, its wrong and its right parent.
    """

    kind: str
    element: str
    probability: float
    buses: tuple[str, ...]
    repair: dict[str, Any]
    summary: str
    error_probability: float
    evidence_sd: float
    alternatives: tuple[Alternative, ...] = ()
    edits: tuple[Edit, ...] = field(default=(), repr=False)
    base_probability: float | None = None
    """What `probability` was before a calibration on crews' verdicts changed it."""
    since: str | None = None
    """When the error arose, in ISO form, if that was in the middle of the readings."""

    @classmethod
    def unweighed(
        cls,
        kind: str,
        element: str,
        buses: tuple[str, ...],
        summary: str,
        repair: dict[str, Any] | None = None,
        edits: tuple[Edit, ...] = (),
    ) -> "Finding":
        """A candidate, whose probability is still to be found."""
        return cls(kind, element, 0.0, buses, repair or {}, summary, 0.0, 0.0, edits=edits)

    def weighed(self, probability: float, log_ratio: float) -> "Finding":
        """With no alternatives."""
        evidence_sd = deviations(log_ratio)
        return replace(self, probability=probability, error_probability=probability, evidence_sd=evidence_sd)

    @property
    def id(self) -> str:
        """The same in every run that raises this kind of finding on this element."""
        return finding_id(self.kind, self.element)

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "kind": self.kind,
            "element": self.element,
            "probability": self.probability,
            "buses": list(self.buses),
            "repair": self.repair,
            "summary": self.summary,
            "base_probability": self.probability if self.base_probability is None else self.base_probability,
            "error_probability": self.error_probability,
            "evidence_sd": self.evidence_sd,
            "since": self.since,
            "alternatives": [alternative.to_dict() for alternative in self.alternatives],
        }


def finding_id(kind: str, element: str) -> str:
    return hashlib.sha256(f"{kind}\n{element}".encode()).hexdigest()[:10]


def deviations(log_ratio: float) -> float:
    """How many standard deviations of a normal distribution give this log likelihood ratio."""
    return round(float(2 * max(log_ratio, 0)) ** 0.5, 1)


def listing(names: list[str], conjunction: str = "or", most: int = 4) -> str:
    """Names as a phrase.

    >>> listing(["B1", "B2", "B3"]), listing(["B1", "B2", "B3"], "and", most=2)
    ('B1, B2 or B3', 'B1, B2 and 1 more')
    """
    shown = names if len(names) <= most else [*names[:most], f"{len(names) - most} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
