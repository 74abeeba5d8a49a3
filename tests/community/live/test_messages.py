"""What MQTT payloads mean, without a broker."""

import json
import random

import numpy as np
import pandas as pd
import pytest
from community.homes import START

from gridlens.io.live.feed import NS, Row, SetAside
from gridlens.io.live.held import Held, Sampler
from gridlens.io.live.spelling import Shown, Speller
from gridlens.io.live.topics import Decoder, read_topics


def decode(topic, payload):
    spelling = {"time": "time", "timezone": "Europe/Berlin", "day_first": None, "decimal": None}
    speller = Speller(["A_pv_kw", "A_load_kw", "A_soc_pct"], Shown(), SetAside(), **spelling)
    topics = read_topics({"A_load_kw": {"topic": "tele/7/SENSOR", "key": "ENERGY.Power", "scale": 0.001}}, speller)
    return Decoder(speller, topics).decode(topic, payload.encode())


@pytest.mark.parametrize("time", ["2025-05-01T00:00Z", "01.05.2025 02:00", START.value // NS, START.value])
def test_a_message_with_a_time_is_a_row(time):
    assert decode("site/A", json.dumps({"Time": time, "pv_kw": 1})) == Row(START.value, {"A_pv_kw": 1})


def test_no_payload_raises_or_gives_a_wild_number():
    rng = random.Random(0)
    pieces = [
        "2025-05-01",
        "01/02/2025",
        "T",
        " ",
        "12:00",
        "Z",
        "1",
        "5",
        ",",
        ".",
        "-",
        "e99",
        "kW",
        "%",
        "\ud800",
        "\0",
    ]

    def cell():
        text = "".join(rng.choices(pieces, k=rng.randint(0, 4)))
        return rng.choice([text, text, text, None, True, [text], float("inf"), 10 ** rng.randint(0, 400)])

    for _ in range(400):
        found = decode("site/A", json.dumps({key: cell() for key in rng.sample(["time", "pv_kw", "soc_pct"], 2)}))
        assert not any(abs(value) > 1e9 for value in (found.values if isinstance(found, Row) else found).values())


@pytest.mark.parametrize(
    ("topic", "payload", "expected"),
    [
        ("site/A", '{"pv_kw": 1.5, "soc_pct": "80", "rssi": -60}', {"A_pv_kw": 1.5, "A_soc_pct": 80}),
        ("site", '{"A": {"pv_kw": 1.5, "soc_pct": true}}', {"A_pv_kw": 1.5}),
        ("site/A/pv_kw", "1500 W", {"A_pv_kw": 1.5}),
        ("site/A/pv_kw", "unavailable", {"A_pv_kw": np.nan}),
        ("site/A/pv_kw", "1e300", {}),
        ("site/A/pv_kw/last_updated", "5", {}),
        ("tele/7/SENSOR", '{"ENERGY": {"Power": 250}}', {"A_load_kw": 0.25}),
        ("site/A/load_kw", "3", {}),
    ],
)
def test_payloads_find_their_columns(topic, payload, expected):
    assert decode(topic, payload) == pytest.approx(expected, nan_ok=True)


def test_a_value_holds_only_while_its_home_is_heard():
    minute, start = 60 * NS, START.value
    sampler, found = Sampler(Held(), {"a_soc": "A", "a_load": "A", "b_soc": "B", "c_soc": "C"}, 5 * minute), []
    sampler.take(start, {"c_soc": 50.0}, retained=True)
    sampler.take(start, {"a_soc": 100.0, "b_soc": 80.0})
    for passed in range(61):
        found += sampler.take(start + passed * minute, {"a_load": float(passed)})
    table = pd.DataFrame([row.values for row in found])
    assert table.count().to_dict() == {"a_soc": 12, "a_load": 12, "b_soc": 3}
    assert table["a_load"].tolist() == list(range(2, 60, 5))
