"""Against a real mosquitto on loopback."""

import gc
import getpass
import json
import socket
import subprocess
from contextlib import closing, suppress
from threading import Event

import numpy as np
import paho.mqtt.client as paho
import pytest
from community.homes import START, model, named
from community.live.feeds import HOUR, command, events_of, rows, sent_to, told, until, watch_once
from programs import program

import gridlens
from gridlens.io.live import mqtt
from gridlens.io.live.feed import MAX_MESSAGE_BYTES


class Mosquitto:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.folder, self.url, self.process = folder, f"mqtt://127.0.0.1:{self.port}", None

    def start(self, settings="allow_anonymous true"):
        (config := self.folder / "mosquitto.conf").write_text(
            f"user {getpass.getuser()}\npersistence true\npersistence_location {self.folder}/\n"
            f"max_queued_messages 0\nlistener {self.port} 127.0.0.1\n{settings}\n"
        )
        self.process = subprocess.Popen([program("mosquitto"), "-c", config], stderr=subprocess.DEVNULL)
        until(self._listens)

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    def publish(self, messages, **options):
        client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.connect("127.0.0.1", self.port)
        for sent in [client.publish(topic, payload, qos=1, **options) for topic, payload in messages]:
            while not sent.is_published():
                assert client.loop() == 0
        client.disconnect()

    def _listens(self):
        assert self.process.poll() is None
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.port)):
            return True


@pytest.fixture
def broker(tmp_path, monkeypatch):
    monkeypatch.setattr(mqtt, "POLL_S", 0.1)
    for name in ("USERNAME", "PASSWORD", "ALLOW_PLAINTEXT", "TO_USERNAME", "TO_PASSWORD"):
        monkeypatch.delenv(f"GRIDLENS_MQTT_{name}", raising=False)
    server = Mosquitto(tmp_path)
    yield server
    server.stop()


def as_messages(table):
    return [("site/rows", line) for line in table.to_json(orient="records", lines=True, date_format="iso").splitlines()]


def test_kill_9_a_broker_restart_and_bad_messages_lose_no_alarm(broker, tmp_path):
    messages, batch = as_messages(rows()), model().monitor(rows())
    junk = [b"\xff\xfe", b"{", b'{"time": "soon", "A_pv_kw": 1}', b" " * (MAX_MESSAGE_BYTES + 1), b" " * 2**21]
    watching, alarms = (tmp_path, f"{broker.url}/site/#", "--to", "alarms.jsonl"), tmp_path / "alarms.jsonl"
    broker.start()
    with command(*watching):
        broker.publish([*messages[:60], *(("site/rows", payload) for payload in junk)])
        until(lambda: sent_to(alarms))
        broker.publish(messages[60:110])  # It is killed while these are on their way to its disk.
    broker.publish(messages[100:130])
    with command(*watching) as process:
        until(lambda: len(told(sent_to(alarms))) >= 3)
        broker.stop()
        broker.start()
        broker.publish([*messages[130:], messages[5]])
        until(lambda: told(sent_to(alarms)) >= events_of(batch))
        process.terminate()
    watched = watch_once(f"{broker.url}/site/#", tmp_path)
    assert (watched.alarms, watched.checks) == (batch.alarms, batch.checks)
    assert told(sent_to(alarms)) == events_of(batch)


def test_a_message_is_not_acknowledged_before_it_is_on_disk(broker, tmp_path, monkeypatch):
    def disk_full(*_):
        raise OSError

    broker.start()
    watch_once(url := f"{broker.url}/site/#", tmp_path)
    broker.publish(as_messages(rows()[:48]))
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr("gridlens.community.live.checkpoint.Checkpoint.put_pending", disk_full)
        watch_once(url, tmp_path)
    assert watch_once(url, tmp_path).alarms == model().monitor(rows()[:48]).alarms != []


def test_timed_values_on_their_own_topics_give_alarms_on_a_topic(broker, tmp_path):
    table = rows()[:48].set_index("time")
    broker.start()
    with closing(mqtt.Subscription(mqtt.Broker.parse(broker.url), "reader", ["alarms"])) as reader:
        watch_once(url := f"{broker.url}/site/#", tmp_path)
        broker.publish(
            (f"site/{column.replace('_', '/', 1)}", json.dumps({"value": value, "timestamp": time.timestamp()}))
            for (time, column), value in table.stack().items()
        )
        watch_once(url, tmp_path, to=f"{broker.url}/alarms")
        events = [json.loads(message.payload) for message in reader.receive()[0]]
    assert told(events) == events_of(model().monitor(table)) != set()


def test_bare_values_that_come_only_when_they_change_give_the_alarms_of_their_means(broker, tmp_path, monkeypatch):
    table, stop, hours = rows()[:40].set_index("time"), Event(), iter(range(42))
    topics = {"A_pv_kw": {"topic": "ha/inverter/power", "scale": 0.001}}
    changes = table.assign(A_pv_kw=1000 * table["A_pv_kw"]).where(table.diff() != 0)
    receive, now = mqtt.Subscription.receive, [START]

    def an_hour_later(subscription):
        now[0] = START + (hour := next(hours)) * HOUR
        changed = changes.iloc[hour].dropna() if hour < 40 else stop.set() or {}
        topic = {column: f"ha/sensor/{column.lower()}/state" for column in table} | {"A_pv_kw": "ha/inverter/power"}
        broker.publish((topic[column], str(value)) for column, value in changed.items())
        until(lambda: len(receive(subscription)[0]) == len(changed))
        return receive(subscription)

    monkeypatch.setattr(mqtt, "POLL_S", 0.01)
    monkeypatch.setattr(mqtt.Subscription, "receive", an_hour_later)
    broker.start()
    options = {"topics": topics, "once": False, "stop": stop, "wait": "0s", "clock_ns": lambda: now[0].value}
    watched, batch = watch_once(f"{broker.url}/ha/#", tmp_path, **options), model().monitor(table)
    assert events_of(watched) == events_of(batch) != set()
    assert watched.alarms[0].size == pytest.approx(batch.alarms[0].size)


def test_a_broker_that_is_gone_raises_no_data_and_alarms_wait_for_it(broker, tmp_path, caplog):
    stop, now, polls = Event(), [START], iter(range(10**6))

    def clock_ns():
        if next(polls) == 2:
            broker.stop()
        now[0] += HOUR if "Lost the broker" in caplog.text else 0 * HOUR
        if "The alarms are kept" in caplog.text:
            stop.set()
        return now[0].value

    broker.start()
    options = {"to": f"{broker.url}/alarms", "once": False, "stop": stop, "clock_ns": clock_ns}
    watched = watch_once(url := f"{broker.url}/site/#", tmp_path, **options)
    assert named(watched) == [("no_data", home, "meter") for home in "ABC"]
    broker.start()
    watch_once(url, tmp_path, clock_ns=lambda: now[0].value)
    assert told(sent_to(tmp_path / "alarms.jsonl")) == events_of(watched)


def test_messages_over_the_rate_wait_at_the_broker(broker):
    broker.start()
    with closing(mqtt.Subscription(mqtt.Broker.parse(broker.url), "reader", ["flood"])) as reader:
        broker.publish(("flood", str(number)) for number in range(500))
        portions = []
        while sum(map(len, portions)) < 500:
            portions.append([int(message.payload) for message in reader.receive()[0]])
            reader.acknowledge()
    assert max(map(len, portions)) <= mqtt.MAX_MESSAGES_PER_S * mqtt.POLL_S
    assert np.concatenate(portions).tolist() == list(range(500))


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # paho drops the socket of a failed handshake unclosed
def test_tls_is_verified_and_the_login_comes_from_the_environment(broker, tmp_path, monkeypatch):
    def certificate(name, address):
        key, pem = tmp_path / f"{name}.key", tmp_path / f"{name}.pem"
        request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -addext"
        arguments = [*request.split(), f"subjectAltName={address}", "-keyout", key, "-out", pem]
        subprocess.run([program("openssl"), *arguments], check=True, capture_output=True)
        return pem, f"certfile {pem}\nkeyfile {key}\npassword_file {tmp_path}/users"

    def refused(message, address, **options):
        with pytest.raises(gridlens.InputError, match=message) as error:
            watch_once(address, tmp_path, **options)
        assert "sesame" not in str(error.value)

    subprocess.run([program("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "watcher", "sesame"], check=True)
    url = f"mqtts://127.0.0.1:{broker.port}/site/#"
    (right, settings), (misnamed, misnamed_settings) = certificate("a", "IP:127.0.0.1"), certificate("b", "DNS:other")
    broker.start(misnamed_settings)
    refused("not trusted.*mismatch", url, ca_file=misnamed)
    broker.stop()
    broker.start(settings)
    refused("not trusted", url)
    refused("not trusted", url, ca_file=misnamed)
    refused("refused the login", url, ca_file=right)
    refused("holds credentials", url.replace("//", "//watcher:sesame@"), ca_file=right)
    monkeypatch.setenv("GRIDLENS_MQTT_USERNAME", "watcher")
    monkeypatch.setenv("GRIDLENS_MQTT_PASSWORD", "sesame")
    refused("unencrypted", url.replace("mqtts", "mqtt"))
    watch_once(url, tmp_path, ca_file=right)
    with closing(mqtt.Connection(mqtt.Broker.parse(url.replace("#", "rows"), right))) as connection:
        connection.open()
        for _, line in as_messages(rows()[:48]):
            connection.publish(line)
    assert named(watch_once(url, tmp_path, ca_file=right)) == [("fault", "A", "meter")]
    gc.collect()
    assert b"sesame" not in (tmp_path / "state").read_bytes()
