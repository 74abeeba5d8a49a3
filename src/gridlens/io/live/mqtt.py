"""Connections to an MQTT 5 broker. They have no thread of their own: nothing is read that is not being asked for."""

import os
import ssl
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from gridlens.errors import GridlensError, InputError, Problem, import_extra
from gridlens.io.live.feed import MAX_MESSAGE_BYTES, POLL_S, log
from gridlens.io.output import PathArg

MAX_MESSAGES_PER_S = 2000
_MAX_POLL_BYTES = 2**24
_SESSION_S = 30 * 86400
_ANSWER_S = 10.0
_BACKLOG_S = 300.0
"""A broker may hand over what it kept in small portions, the first of which can be all repeats."""

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_LOGIN_REFUSED = (134, 135)


def is_url(place: object) -> bool:
    return isinstance(place, str) and "://" in place


@dataclass(frozen=True)
class Broker:
    """
    >>> Broker.parse("mqtts://localhost/site/#")
    Broker(host='localhost', port=8883, tls=True, topic='site/#')
    """

    host: str
    port: int
    tls: bool
    topic: str
    ca_file: PathArg | None = field(default=None, repr=False)
    variables: str = field(default="GRIDLENS_MQTT", repr=False)
    """How the names of the environment variables with its credentials begin."""

    @classmethod
    def parse(cls, url: str, ca_file: PathArg | None = None) -> Self:
        """Messages never repeat the URL, in which someone may have put a password."""
        if "@" in url:
            remedy = "Set GRIDLENS_MQTT_USERNAME and GRIDLENS_MQTT_PASSWORD instead; write an @ in a topic as %40"
            raise InputError(Problem("the URL", "it holds credentials, which other users can see", remedy))
        try:
            parts = urlsplit(url.replace("?", "%3F"), allow_fragments=False)
            port = parts.port or _PORTS[parts.scheme]
            if not parts.hostname or parts.scheme not in _PORTS:
                raise ValueError("no broker")
        except (ValueError, KeyError):
            remedy = "Write mqtts://HOST[:PORT]/TOPIC, or mqtt:// for a broker without TLS"
            raise InputError(Problem("the URL", "it names no MQTT broker", remedy)) from None
        return cls(parts.hostname, port, parts.scheme == "mqtts", unquote(parts.path[1:]), ca_file)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class Connection:
    def __init__(self, broker: Broker, client_id: str = "") -> None:
        self._paho = paho = import_extra("paho.mqtt.client", "mqtt")
        self._broker, self._answers = broker, list[Any]()
        self._client = paho.Client(paho.CallbackAPIVersion.VERSION2, client_id, protocol=paho.MQTTv5, manual_ack=True)
        self._client.on_connect = self._client.on_subscribe = self._client.on_publish = self._answered
        username, password = (os.environ.get(f"{broker.variables}_{name}") or None for name in ("USERNAME", "PASSWORD"))
        if password and not broker.tls and os.environ.get("GRIDLENS_MQTT_ALLOW_PLAINTEXT") != "1":
            remedy = "Use mqtts://, or on a network that you trust set GRIDLENS_MQTT_ALLOW_PLAINTEXT=1"
            raise InputError(Problem(str(broker), "the password would be sent unencrypted", remedy))
        self._client.username_pw_set(username, password)
        if broker.tls:
            try:
                self._client.tls_set_context(ssl.create_default_context(cafile=broker.ca_file))
            except OSError as error:
                problem = Problem(str(broker.ca_file), "it holds no certificate", "Give the authority's PEM file")
                raise InputError(problem) from error

    def open(self, **properties: int) -> None:
        broker, asked = self._broker, self._paho.Properties(self._paho.PacketTypes.CONNECT)
        for name, value in properties.items():
            setattr(asked, name, value)
        try:
            lasting = "SessionExpiryInterval" in properties
            answer = self._ask(
                self._client.connect, broker.host, broker.port, clean_start=not lasting, properties=asked
            )
        except ssl.SSLCertVerificationError as error:
            message = f"its certificate is not trusted ({error.verify_message})"
            remedy = "Name the host as the certificate does, and give a private authority with --ca-file"
            raise InputError(Problem(str(broker), message, remedy)) from error
        except (OSError, UnicodeError) as error:
            raise GridlensError(f"{broker}: cannot connect ({error}).") from error
        if answer.value in _LOGIN_REFUSED:
            remedy = f"Set {broker.variables}_USERNAME and {broker.variables}_PASSWORD"
            raise InputError(Problem(str(broker), "the broker refused the login", remedy))
        self._expect(answer, "the connection")

    def publish(self, text: str) -> None:
        """Returns once the broker has taken it over."""
        self._expect(self._ask(self._client.publish, self._broker.topic, text, qos=1), "the alarm")

    def close(self) -> None:
        self._client.disconnect()

    def _answered(self, *arguments: Any) -> None:
        self._answers.append(arguments[3])

    def _ask(self, request: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        self._answers.clear()
        request(*arguments, **options)
        deadline = time.monotonic() + _ANSWER_S
        while not self._answers:
            if (self._client.loop(0.1) and not self._answers) or time.monotonic() > deadline:
                raise GridlensError(f"{self._broker}: no answer from an MQTT 5 broker. Check the port, and TLS.")
        return self._answers[0]

    def _expect(self, answer: Any, what: str) -> None:
        if answer.is_failure:
            raise GridlensError(f"{self._broker}: the broker refused {what} ({answer}).")


class Subscription(Connection):
    """A lasting session: the broker keeps each message, and sends it again, until `acknowledge`."""

    def __init__(self, broker: Broker, client_id: str, topics: Sequence[str]) -> None:
        super().__init__(broker, client_id)
        self._topics, self._lost = topics, False
        self._received: list[Any] = []
        self._bytes, self._backlog_until = 0, 0.0
        self._client.on_message = self._keep
        try:
            self._subscribe()
        except GridlensError:
            self.close()
            raise
        except ValueError as error:
            self.close()
            raise InputError(Problem("the topic", str(error).rstrip("."), "Write one such as site/#")) from error

    def receive(self) -> tuple[list[Any], bool]:
        """A second's messages, and whether no backlog is left. What is over the rate waits at the broker."""
        deadline = time.monotonic() + POLL_S
        if self._lost:
            self._reconnect()
        while not (self._lost or self._is_full()) and (left_s := deadline - time.monotonic()) > 0:
            if self._client.loop(left_s):
                self._lost = True
                log.warning("Lost the broker at %s; trying again.", self._broker)
        time.sleep(max(deadline - time.monotonic(), 0))
        if not self._received:
            self._backlog_until = 0.0
        return self._received, not self._is_full() and time.monotonic() >= self._backlog_until

    def acknowledge(self) -> None:
        # On a new connection these numbers may mean other messages, and the broker sends ours again anyway.
        for message in () if self._lost else self._received:
            self._client.ack(message.mid, message.qos)
        self._received, self._bytes = [], 0

    def _keep(self, _client: Any, _data: Any, message: Any) -> None:
        self._received.append(message)
        self._bytes += len(message.payload)

    def _is_full(self) -> bool:
        return len(self._received) >= MAX_MESSAGES_PER_S * POLL_S or self._bytes > _MAX_POLL_BYTES

    def _subscribe(self) -> None:
        self.open(
            SessionExpiryInterval=_SESSION_S, ReceiveMaximum=MAX_MESSAGES_PER_S, MaximumPacketSize=4 * MAX_MESSAGE_BYTES
        )
        for answer in self._ask(self._client.subscribe, [(topic, 1) for topic in self._topics]):
            self._expect(answer, "the subscription")
        self._backlog_until = time.monotonic() + _BACKLOG_S

    def _reconnect(self) -> None:
        try:
            self._subscribe()
        except InputError as error:
            log.warning("%s", error)
        except GridlensError:
            return
        else:
            self._lost = False
            log.warning("The broker at %s is back.", self._broker)
