"""`gridlens simulate vessels`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from gridlens.cli.app import examples, simulate
from gridlens.cli.terminal import publish, say


@simulate.command(epilog=examples("simulate vessels --clog 0.3 --out vessels"))
def vessels(
    out: Annotated[Path, Option(help="The folder for community.toml, the two tables and truth.json.")],
    history_rows: Annotated[int, Option(min=1, help="Healthy readings, one a minute.")] = 5000,
    live_rows: Annotated[int, Option(min=1, help="Readings during which the pipe clogs.")] = 2000,
    clog: Annotated[float, Option(min=0, max=1, help="The share of the pipe that closes.")] = 0.5,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Generate two vessels joined by a pipe that clogs: an example that is not about energy."""
    from gridlens.api.vessels import simulate_vessels

    simulate_vessels(out, history_rows=history_rows, live_rows=live_rows, clog=clog, seed=seed)
    publish({"folder": str(out)})
    say(f"Wrote {out}")
