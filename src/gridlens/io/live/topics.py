"""Rows from MQTT messages: a JSON row in each, or one value on each topic."""

import hashlib
import secrets
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from gridlens.errors import InputError, Problem
from gridlens.io.cells import CellError, header_key
from gridlens.io.files import read_settings
from gridlens.io.live.feed import MAX_MESSAGE_BYTES, Row
from gridlens.io.live.held import Held, Sampler
from gridlens.io.live.mqtt import Broker, Subscription
from gridlens.io.live.spelling import Speller, flat_json, known
from gridlens.io.output import PathArg
from gridlens.io.wording import listing, quoted

TopicsArg = PathArg | Mapping[str, Any] | None
_MAX_LEVELS = 8
_LONGEST_TOPIC = 500


class Topic(BaseModel):
    """Where a column is published. `key` is its path in a JSON payload, and `scale` gives it the history's unit."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    topic: str = Field(pattern=r"^[^#+\x00]+$")
    key: str = "value"
    scale: float = Field(default=1.0, ge=-1e6, le=1e6)


class BrokerState(BaseModel):
    session: str = Field(default_factory=lambda: secrets.token_hex(5))
    held: Held = Held()


def read_topics(source: TopicsArg, speller: Speller) -> dict[str, Topic]:
    """By column, from a TOML file or a mapping whose entries are a topic, or a table like `Topic`."""
    name, entries = read_settings(source, "the topics")
    topics = {}
    for key, entry in entries.items():
        if (column := speller.column_of.get(header_key(key))) is None:
            remedy = f"Name one of {listing(speller.column_of.values())}"
            raise InputError(Problem(name, "the model has no such column", remedy, key))
        try:
            topics[column] = Topic.model_validate({"topic": entry} if isinstance(entry, str) else entry)
        except ValidationError as error:
            remedy = 'Give a topic without wildcards, or { topic = "...", key = "...", scale = 0.001 }'
            raise InputError(Problem(name, "this entry cannot be used", remedy, key)) from error
    return topics


class Decoder:
    def __init__(self, speller: Speller, topics: Mapping[str, Topic]) -> None:
        self._speller, self._scale = speller, {column: topic.scale for column, topic in topics.items()}
        self._keys: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for column, topic in topics.items():
            self._keys[topic.topic].append((column, header_key(topic.key.replace(".", "_"))))

    def decode(self, topic: str, payload: bytes) -> Row | dict[str, float]:
        """A row if the message has a time, or else its values, which are none if it is set aside."""
        speller, where = self._speller, f"topic {quoted(topic)}"
        if len(payload) > MAX_MESSAGE_BYTES:
            speller.aside.add("too long", f"{where}: {len(payload):,} bytes")
            return {}
        text = payload.decode("utf-8-sig", "replace").strip()
        try:
            cells = flat_json(text) if text.startswith("{") else {"value": text.strip('"')}
            if not (own := self._own(topic, cells)):
                speller.aside.add("for no column", where)
            values = {c: v * self._scale.get(c, 1.0) for c, v in speller.numbers(own, where, ".").items()}
            time_key = next((key for key in (speller.time_key, "time", "timestamp") if key in cells), None)
            return speller.row(cells[time_key], known(values)) if values and time_key else values
        except CellError as error:
            speller.aside.add("malformed", Problem(where, error.message, error.remedy))
            return {}

    def _own(self, topic: str, cells: dict[str, Any]) -> list[tuple[str, Any]]:
        """A column's name may be spread over the topic's last levels and the key: site/A {"pv_kw": 1} is A_pv_kw."""
        if topic in self._keys:
            return [(column, cells[key]) for column, key in self._keys[topic] if key in cells]
        levels = [
            header_key(level) for level in topic[-_LONGEST_TOPIC:].removesuffix("/state").split("/")[-_MAX_LEVELS:]
        ]
        prefixes = ["_".join([*levels[start:], ""]) for start in range(len(levels) + 1)]
        column_of, own = self._speller.column_of, []
        for key, cell in cells.items():
            names = (prefix[:-1] if key in ("value", "state") else prefix + key for prefix in prefixes)
            if (column := next(filter(None, map(column_of.get, names)), None)) and column not in self._scale:
                own.append((column, cell))
        return own


class BrokerFeed:
    def __init__(
        self,
        broker: Broker,
        state: BrokerState,
        decoder: Decoder,
        topics: Mapping[str, Topic],
        sampler: Sampler,
        clock_ns: Callable[[], int],
    ) -> None:
        filters = [broker.topic] if broker.topic else sorted({topic.topic for topic in topics.values()})
        if not filters:
            raise InputError(Problem("the URL", "it names no topic", "Add one such as /site/#, or give --topics"))
        self.state, self.caught_up, self.drained = state, False, False
        self._decoder, self._sampler, self._clock_ns = decoder, sampler, clock_ns
        # A session keeps its subscriptions, so other topics need another one. Every broker takes 23 characters.
        client_id = f"gridlens{state.session}{hashlib.sha256(repr(filters).encode()).hexdigest()[:5]}"
        self._subscription = Subscription(broker, client_id, filters)

    def poll(self) -> list[Row]:
        messages, self.caught_up = self._subscription.receive()
        self.drained = not messages
        now_ns = self._clock_ns()
        rows = self._sampler.take(now_ns, {})
        for message in messages:
            if isinstance(found := self._decoder.decode(message.topic, message.payload), Row):
                rows.append(found)
            else:
                self._sampler.take(now_ns, found, retained=message.retain)
        return rows

    def acknowledge(self) -> None:
        self._subscription.acknowledge()

    def close(self) -> None:
        self._subscription.close()
