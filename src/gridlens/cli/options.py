"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

ModelOption = Annotated[Path | None, Option(help="A network from `gridlens train`.", show_default="the shipped one")]
Timezone = Annotated[str | None, Option(help="That of times with no offset, such as Europe/Berlin.")]
Columns = Annotated[Path | None, Option(help="A TOML file that maps other headers and units.")]
MeterMap = Annotated[Path | None, Option(help="A table that links meter ids to loads.")]
Crs = Annotated[str | None, Option(help="The grid's coordinate system, such as EPSG:25832.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
OwnGrids = Annotated[
    list[Path] | None, Option("--grid", help="A grid of your own to plant errors in. Can be repeated.")
]
Method = Annotated[Literal["both", "physics", "network"], Option(help="What judges the model.")]
