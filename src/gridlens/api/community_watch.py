"""Watching a growing file or MQTT topics for as long as the process lives, and going on from there after it dies."""

import json
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from os import PathLike
from pathlib import Path
from threading import Event
from typing import Any

import pandas as pd

from gridlens.api.community import CommunityModel, load_community
from gridlens.api.community_monitor import Monitor
from gridlens.community.live.session import Session, open_checkpoint
from gridlens.community.telemetry import duration
from gridlens.errors import InputError, Problem
from gridlens.io.live import outlets
from gridlens.io.live.feed import Feed, log
from gridlens.io.live.file import FileFeed, FileState
from gridlens.io.live.held import Sampler
from gridlens.io.live.mqtt import Broker, is_url
from gridlens.io.live.spelling import Shown, Speller
from gridlens.io.live.topics import BrokerFeed, BrokerState, Decoder, TopicsArg, read_topics
from gridlens.io.output import PathArg, paths_among

Destination = PathArg | Callable[[dict[str, Any]], object] | None


def watch_community(
    model: CommunityModel | PathArg,
    source: PathArg,
    state: PathArg,
    *,
    to: Destination = None,
    topics: TopicsArg = None,
    ca_file: PathArg | None = None,
    interval: str | pd.Timedelta | None = None,
    wait: str | pd.Timedelta = "15min",
    dayfirst: bool | None = None,
    keep_days: int = 400,
    once: bool = False,
    stop: Event | None = None,
    clock_ns: Callable[[], int] = time.time_ns,
) -> Monitor:
    """Follow `source`, a file or an `mqtts://host/topic` URL, until `stop` is set or, with `once`, nothing more comes.

    Each alarm that is raised or cleared goes, at least once, `to` a JSON-lines file, an MQTT URL, a function that
    takes a dict, or else standard output. `state` is the file from which a later call goes on. Rows may be up to
    `wait` late, and their `interval` is learned from the first hours. `clock_ns` is the wall clock, for replays.
    What is set aside is logged to "gridlens.watch". Returns the monitor over the last `keep_days`.
    """
    inputs = paths_among(model, source, topics, ca_file)
    _refuse_overlap(inputs, state, to)
    model = model if isinstance(model, CommunityModel) else load_community(model)
    guard, config = model.guard, model.config
    if not config.systems:
        raise InputError(Problem("the model", "it has no homes, and so no alarms", "Use `community monitor`"))
    broker = Broker.parse(str(source), ca_file) if is_url(source) else None
    if topics is not None and broker is None:
        raise InputError(Problem("topics", "they are for a broker, but the source is a file", "Leave them out"))
    given = None if interval is None else duration("interval", interval, pd.Timedelta(seconds=1), guard.step)
    grace = duration("wait", wait, pd.Timedelta(0), pd.Timedelta(days=7))
    keep = pd.Timedelta(days=keep_days)
    with ExitStack() as stack:
        checkpoint = stack.enter_context(closing(open_checkpoint(Path(state), guard)))
        session = Session(guard, checkpoint, clock_ns(), usual=model.interval, interval=given, wait=grace, keep=keep)
        with checkpoint.reading():
            stored = checkpoint.documents()
            shown = Shown.model_validate(stored.get("spelling", {}))
            in_file = FileState.model_validate(stored.get("file", {}))
            at_broker = BrokerState.model_validate(stored.get("broker", {}))
        day_first = config.dayfirst if dayfirst is None else dayfirst
        spelling = {"time": config.time, "timezone": config.timezone, "decimal": config.decimal}
        speller = Speller(config.columns, shown, session.aside, day_first=day_first, **spelling)  # type: ignore[arg-type]
        outbox = outlets.Outbox(checkpoint.unsent, checkpoint.sent, _outlet(to, broker, ca_file))
        feed: Feed
        if broker:
            with checkpoint.transaction():  # The session's name must be safe before the broker keeps anything for it.
                checkpoint.put(broker=at_broker.model_dump())
            mapped = read_topics(topics, speller)
            sampler = Sampler(at_broker.held, _devices(model), (given or model.interval).value)
            feed = BrokerFeed(broker, at_broker, Decoder(speller, mapped), mapped, sampler, clock_ns)
        else:
            feed = FileFeed(Path(source), in_file, speller)
        stack.callback(feed.close)
        log.info("Watching %s.", broker or source)
        done = False
        while not (done or (stop and stop.is_set())):
            rows = feed.poll()
            done = once and feed.drained
            documents = {"broker" if broker else "file": feed.state.model_dump(), "spelling": shown.model_dump()}
            session.take(rows, clock_ns(), caught_up=feed.caught_up, last_call=done, **documents)
            feed.acknowledge()
            outbox.deliver(last_call=done)
    notes = [f"Set aside as {reason}: {count:,}." for reason, count in session.aside.items()]
    return Monitor(guard, model.structure, session.stepper(), session.watch, (*model.inputs, *inputs, state), notes)


def _outlet(to: Destination, source: Broker | None, ca_file: PathArg | None) -> outlets.Outlet:
    if to is None:
        return outlets.to_stdout
    if callable(to):
        return lambda line: to(json.loads(line))
    if not is_url(to):
        return outlets.to_file(Path(to))
    broker = Broker.parse(str(to), ca_file)
    # One broker's password is never shown to another.
    other = source is not None and str(source) != str(broker)
    return outlets.to_topic(replace(broker, variables="GRIDLENS_MQTT_TO") if other else broker)


def _devices(model: CommunityModel) -> dict[str, str]:
    """A load keeps changing, so a home that has one shows by itself that it is alive."""
    homes = model.config.systems.items()
    own = {column: f"home {name}" for name, home in homes if home.load for column in home.channels.values()}
    return dict.fromkeys(model.config.columns, "") | own


def _refuse_overlap(inputs: tuple[PathArg, ...], *outputs: Destination) -> None:
    taken = {Path(path).resolve() for path in inputs}
    for output in outputs:
        if isinstance(output, str | PathLike) and not is_url(output):
            if Path(output).resolve() in taken:
                raise InputError(Problem(str(output), "this file already has another use", "Choose another path"))
            taken.add(Path(output).resolve())
