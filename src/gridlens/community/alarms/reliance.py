"""Which checks an open alarm would mislead."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from gridlens.community.alarms.balance import Balance, HomeBalance
from gridlens.community.alarms.check import Check
from gridlens.community.alarms.episode import Episode
from gridlens.community.config import CommunityConfig


class Reliance:
    """The checks that rely on each column and on each home's battery, so that a look-up costs nothing per home."""

    def __init__(self, checks: Sequence[Check], config: CommunityConfig) -> None:
        self._gauges = {home.soc for home in config.systems.values() if home.soc}
        self._on_column: dict[str | None, set[int]] = defaultdict(set)
        self._on_battery: dict[str | None, set[int]] = defaultdict(set)
        for index, mechanism in enumerate(check.mechanism for check in checks):
            needs_idling = isinstance(mechanism, HomeBalance) and mechanism.idle_pct
            if needs_idling or (mechanism.kind, mechanism.part) == ("change", "battery"):
                self._on_battery[mechanism.system].add(index)
            for column in () if isinstance(mechanism, Balance) else mechanism.reads(config):
                self._on_column[column].add(index)

    def misled(self, episodes: Iterable[Episode]) -> set[int]:
        """By a fault, or by a stuck state of charge."""
        found: set[int] = set()
        for episode in episodes:
            kind, system, part, column = episode.subject
            if kind == "fault":
                found.update(*(self._on_column[columns[0]] for columns in episode.witnesses.values() if columns))
                found.update(self._on_battery[system] if part == "battery" else ())
            elif kind == "no_data" and column in self._gauges:
                found.update(self._on_column[column])
        return found
