"""`gridlens community watch`."""

import logging
import signal
from pathlib import Path
from threading import Event
from typing import Annotated

from typer import Argument, Option

from gridlens.cli.app import examples
from gridlens.cli.community import Model, community
from gridlens.cli.terminal import complain, mode

_ROWS, _MQTT = "Rows", "MQTT (credentials: GRIDLENS_MQTT_USERNAME and GRIDLENS_MQTT_PASSWORD)"


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(record.getMessage())


@community.command(
    epilog=examples(
        "community watch model live.csv --state watch.db",
        "community watch model 'mqtts://localhost/site/#' --state watch.db --to mqtts://localhost/alarms",
        "community watch model live.csv --state watch.db --to alarms.jsonl --once --out results",
    )
)
def watch(
    model: Model,
    source: Annotated[str, Argument(help="A growing CSV or JSON-lines file, or mqtts://HOST/TOPIC.")],
    state: Annotated[Path, Option(help="The checkpoint. A later run goes on from it.")],
    to: Annotated[
        str | None, Option(help="A JSON-lines file or an MQTT topic for alarms.", show_default="standard output")
    ] = None,
    once: Annotated[bool, Option("--once", help="Take what is there, and end.")] = False,
    out: Annotated[Path | None, Option(help="A folder for alarms.json and report.html, written at the end.")] = None,
    wait: Annotated[str, Option(help="How late a row may be.", rich_help_panel=_ROWS)] = "15min",
    interval: Annotated[
        str | None, Option(help="The time between rows.", show_default="as the first hours show", rich_help_panel=_ROWS)
    ] = None,
    dayfirst: Annotated[bool | None, Option(help="Whether 01/02 is 1 February.", rich_help_panel=_ROWS)] = None,
    keep_days: Annotated[
        int, Option(min=21, max=3660, help="How long rows and cleared alarms are kept.", rich_help_panel=_ROWS)
    ] = 400,
    topics: Annotated[Path | None, Option(help="A TOML file with each column's topic.", rich_help_panel=_MQTT)] = None,
    ca_file: Annotated[
        Path | None, Option(help="The authority behind the broker's certificate.", rich_help_panel=_MQTT)
    ] = None,
) -> None:
    """Follow live data, and send a line of JSON for each alarm that is raised or cleared."""
    from gridlens.api.community_watch import watch_community

    stop, log, handler = Event(), logging.getLogger("gridlens.watch"), _ToStderr()
    log.setLevel(logging.WARNING if mode.quiet else logging.INFO)
    log.addHandler(handler)
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        monitor = watch_community(
            model,
            source,
            state,
            to=to,
            topics=topics,
            ca_file=ca_file,
            interval=interval,
            wait=wait,
            dayfirst=dayfirst,
            keep_days=keep_days,
            once=once,
            stop=stop,
        )
    finally:
        log.removeHandler(handler)
        for number, usual in before.items():
            signal.signal(number, usual)
    if out:
        monitor.save(out)
