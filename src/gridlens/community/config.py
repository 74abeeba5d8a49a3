"""community.toml: which column is what."""

from collections import Counter
from collections.abc import Mapping
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, PositiveFloat, ValidationError, model_validator

from gridlens.errors import InputError, Problem
from gridlens.io.files import read_settings
from gridlens.io.wording import listing, quoted

CHANNELS = ("pv", "load", "battery", "soc", "grid")


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class System(_Section):
    """One home's columns. `grid` is import positive, `battery` is charging positive and `soc` is in percent."""

    pv: str | None = None
    load: str | None = None
    battery: str | None = None
    soc: str | None = None
    grid: str | None = None
    capacity_kwh: PositiveFloat | None = None
    power_kw: PositiveFloat | None = None

    @property
    def channels(self) -> dict[str, str]:
        """The column of each channel that this home has."""
        return {channel: column for channel in CHANNELS if (column := getattr(self, channel)) is not None}

    @model_validator(mode="after")
    def _has_a_column(self) -> Self:
        if not self.channels:
            raise ValueError(f"it names none of {', '.join(CHANNELS)}")
        return self


class CommunityConfig(_Section):
    """Homes and their columns; or, for data that is not about energy, `layers` of variables or nothing at all.

    >>> config = read_config({"weather": ["sun"], "systems": {"A": {"pv": "a_pv", "soc": "a_soc"}}})
    >>> config.variable_layers()
    (('sun',), ('a_pv',), ('a_soc',))
    """

    weather: tuple[str, ...] = ()
    grid: str | None = None
    shares_surplus: bool = False
    systems: dict[str, System] = {}
    layers: tuple[tuple[str, ...], ...] = ()
    time: str = "time"
    timezone: str | None = None
    dayfirst: bool | None = None
    decimal: Literal[".", ","] | None = None
    power_unit: Literal["kW", "W"] = "kW"
    reversed: tuple[str, ...] = ()

    @property
    def power_columns(self) -> tuple[str, ...]:
        own = (c for system in self.systems.values() for channel, c in system.channels.items() if channel != "soc")
        return (*own, *([self.grid] if self.grid else []))

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column named, causes first. Empty means: every numeric column of the table."""
        layers = (*self.layers, *self._energy_layers())
        return tuple(dict.fromkeys(column for layer in layers for column in layer))

    def home(self, name: str) -> System:
        if name not in self.systems:
            remedy = f"Name one of {listing(self.systems)}" if self.systems else "Fit on a configuration with homes"
            raise InputError(Problem("system", f"there is no home {quoted(name)}", remedy))
        return self.systems[name]

    def joined_by(self, name: str, wider: "CommunityConfig") -> "CommunityConfig":
        """With one more home of `wider`, which also says how tables are read now and which meter covers all."""
        if changed := [key for key in ("weather", "shares_surplus") if getattr(self, key) != getattr(wider, key)]:
            message = f"`{changed[0]}` is not the model's, and what it learned of every home depends on that"
            raise InputError(Problem("the configuration", message, "Fit a new model on this configuration"))
        joined = wider.model_copy(update={"systems": self.systems | {name: wider.home(name)}, "layers": self.layers})
        signs = [*wider.reversed, *(column for column in self.reversed if column not in wider.columns)]
        return read_config(joined.model_dump() | {"reversed": [c for c in signs if c in joined.columns]})

    def system_of(self, column: str) -> str | None:
        """The home that a column belongs to."""
        return next((name for name, system in self.systems.items() if column in system.channels.values()), None)

    def variable_layers(self) -> tuple[tuple[str, ...], ...]:
        """`layers` where given, or else the way energy flows: weather, PV and load, battery, meters, their total."""
        return self.layers or self._energy_layers()

    def _energy_layers(self) -> tuple[tuple[str, ...], ...]:
        def of(*channels: str) -> tuple[str, ...]:
            return tuple(c for s in self.systems.values() for channel, c in s.channels.items() if channel in channels)

        layers = (self.weather, of("pv", "load"), of("battery", "soc"), of("grid"), (self.grid,) if self.grid else ())
        return tuple(layer for layer in layers if layer)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for layers in (self.layers, self._energy_layers()):
            uses = Counter([self.time, *(column for layer in layers for column in layer)])
            if "" in uses:
                raise ValueError("a column's name is empty")
            if repeated := [column for column, count in uses.items() if count > 1]:
                raise ValueError(f"column {repeated[0]!r} is named twice")
        if self.layers and (len(self.layers) < 2 or not all(self.layers)):
            raise ValueError("`layers` needs two or more layers, none of them empty")
        if unknown := [column for column in self.reversed if column not in self.columns]:
            raise ValueError(f"`reversed` lists {unknown[0]!r}, which is named nowhere else")
        return self


ConfigArg = CommunityConfig | Mapping[str, Any] | str | PathLike[str] | None


def read_config(source: ConfigArg) -> CommunityConfig:
    """Read a TOML file, or a mapping of the same shape. None or an empty file is the empty configuration."""
    if isinstance(source, CommunityConfig):
        return source
    is_empty = isinstance(source, str | PathLike) and Path(source).is_file() and not Path(source).stat().st_size
    name, document = read_settings(None if is_empty else source, "the configuration")
    try:
        return CommunityConfig.model_validate(document)
    except ValidationError as error:
        raise InputError(*(_problem(name, detail) for detail in error.errors())) from error


def _problem(source: str, detail: Mapping[str, Any]) -> Problem:
    place = ".".join(map(str, detail["loc"]))
    if detail["type"] != "extra_forbidden":
        return Problem(source, detail["msg"].removeprefix("Value error, "), "Correct this entry", place)
    known = list((System if len(detail["loc"]) > 1 else CommunityConfig).model_fields)
    choices = get_close_matches(str(detail["loc"][-1]), known, n=1) or known
    return Problem(source, "unknown key", f"Use {' or '.join(choices)}", place)
