"""What `fleet` returns, and the files that cover the whole fleet."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from gridlens.api.display import Displayed
from gridlens.community.urgency import alarm_rank, needs_action
from gridlens.fleets.summary import ALARM_KEYS, FINDING_KEYS, finding_rank
from gridlens.io.output import to_json
from gridlens.io.spreadsheet import to_csv

FORMAT = 1
RANKING = "ranked-findings.csv"
OWN_FILES = ("fleet.json", "members.csv", RANKING, "ranked-alarms.csv", "report.html")

Row = dict[str, Any]

_MEMBER_HEADERS = (
    *("name", "kind", "status", "findings", "open_alarms", "reroute_visibility", "impedance_visibility"),
    *("checks", "checks_watching", "not_checked", "problems"),
)


@dataclass(frozen=True, eq=False, repr=False)
class FleetResult(Displayed):
    """`members` has a row per subfolder. `findings` and `alarms` are those of all members, ranked.

    `gone` names the results in `out` whose subfolders are no longer in the fleet. They count for nothing here.
    """

    source: str
    out: Path
    time: datetime
    members: list[Row]
    findings: list[Row]
    alarms: list[Row]
    gone: list[str]

    @classmethod
    def of(cls, source: str, out: Path, members: list[Row], gone: list[str]) -> Self:
        findings, alarms = (
            sorted(({"member": member["name"]} | row for member in members for row in member.get(key, ())), key=rank)
            for key, rank in (("findings", finding_rank), ("alarms", alarm_rank))
        )
        return cls(source, out, datetime.now(UTC), list(map(_counted, members)), findings, alarms, gone)

    @property
    def broken(self) -> dict[str, list[str]]:
        """The problems of each member that has no result."""
        return {member["name"]: member["problems"] for member in self.members if member["status"] == "broken"}

    def __repr__(self) -> str:
        counts = f"{len(self.broken)} broken, {len(self.findings)} findings, {len(self.alarms)} alarms"
        return f"<FleetResult of {self.source}: {len(self.members)} members, {counts}>"

    def to_dict(self) -> dict[str, Any]:
        """The content of fleet.json."""
        return {
            "format": FORMAT,
            "source": self.source,
            "time": self.time.isoformat(timespec="seconds"),
            "findings": self.findings,
            "alarms": self.alarms,
            "members": self.members,
            "gone": self.gone,
        }

    def files(self) -> dict[str, str]:
        contents = (
            to_json(self.to_dict()),
            _sheet(_MEMBER_HEADERS, self.members),
            _sheet(("member", *FINDING_KEYS), self.findings),
            _sheet(("member", *ALARM_KEYS), self.alarms),
            self._page(),
        )
        return dict(zip(OWN_FILES, contents, strict=True))

    def _page(self) -> str:
        from gridlens.report.fleet import fleet_page

        return fleet_page(self.to_dict())

    def _tables(self) -> dict[str, list[Row]]:
        return {"members": self.members, "findings": self.findings, "alarms": self.alarms}

    def _figures(self) -> dict[str, Any]:
        return {}


def _counted(member: Row) -> Row:
    """With counts in place of lists. What was not looked for is None, never 0."""
    kind, alarms = member.get("kind"), member.get("alarms", ())
    return {key: value for key, value in member.items() if key != "alarms"} | {
        "kind": kind,
        "not_checked": member.get("not_checked", []),
        "findings": len(member["findings"]) if kind == "area" else None,
        "open_alarms": sum(map(needs_action, alarms)) if kind == "community" else None,
    }


def _sheet(headers: tuple[str, ...], rows: list[Row]) -> str:
    cells = ([row.get(header) for header in headers] for row in rows)
    return to_csv(headers, ([" ".join(cell) if isinstance(cell, list) else cell for cell in row] for row in cells))
