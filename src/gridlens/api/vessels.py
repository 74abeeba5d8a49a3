"""Writing the two-vessel benchmark, with its known answer, as files."""

from pathlib import Path

from gridlens.io.output import PathArg, to_json, to_toml, write_files
from gridlens.simulate.vessels import LAYERS, two_vessels


def simulate_vessels(
    out: PathArg, *, history_rows: int = 5000, live_rows: int = 2000, clog: float = 0.5, seed: int = 0
) -> Path:
    """Write community.toml, a healthy history.parquet, live.parquet and truth.json to `out`.

    After a third of the live rows, the share `clog` of the pipe closes over 250 rows.
    """
    history = two_vessels(history_rows, seed=seed)
    start = (history.index[-1] + history.index.freq).tz_localize(None).isoformat()
    live = two_vessels(live_rows, clog=clog, clog_row=live_rows // 3, start=start, seed=seed + 1)
    fault = {"variable": "pipe_l_s", "level": clog, "start": live.index[live_rows // 3].isoformat()}
    files: dict[str, str | bytes] = {
        "community.toml": to_toml({"layers": LAYERS}) + "\n",
        "history.parquet": history.reset_index().to_parquet(),
        "live.parquet": live.reset_index().to_parquet(),
        "truth.json": to_json({"format": 1, "fault": fault if clog else None}),
    }
    return write_files(out, files)
