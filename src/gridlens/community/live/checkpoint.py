"""A watch's state as one SQLite file of JSON and numbers. A transaction writes what changed, whole or not at all."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gridlens.community.live.intake import Pending
from gridlens.errors import GridlensError, InputError, Problem

FORMAT = 1
_TABLES = {
    "documents": "name TEXT PRIMARY KEY, content TEXT NOT NULL",
    "pending": "time_ns INTEGER PRIMARY KEY, content TEXT NOT NULL",
    "steps": "time_ns INTEGER PRIMARY KEY, means BLOB NOT NULL",
    "outbox": "number INTEGER PRIMARY KEY, line TEXT NOT NULL",
}
_AFRESH = "Give another --state file, to start afresh"


class Checkpoint:
    """It belongs to the model with this `fingerprint`, and to one process at a time."""

    def __init__(self, path: Path, fingerprint: str) -> None:
        self._path = path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, timeout=1, isolation_level=None)
        except (OSError, sqlite3.Error) as error:
            raise InputError(Problem(str(path), "cannot write here", "Give the path of a file")) from error
        try:
            with self.reading():
                self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
                self._db.execute("BEGIN EXCLUSIVE")
                self._claim(fingerprint)
                self._db.commit()
        except InputError:
            self.close()
            raise

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Whatever does not fit in here is damage."""
        try:
            yield
        except InputError:
            raise
        except (sqlite3.Error, ValueError, TypeError, LookupError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise self._refusal("another watch is using it", "Stop that one, or give another --state") from error
            raise self._refusal("this is not the state of a watch, or it is damaged", _AFRESH) from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with self._db:
                self._db.execute("BEGIN")
                yield
        except sqlite3.Error as error:
            raise GridlensError(f"{self._path}: cannot save the state ({error}). The last one stands.") from error

    def documents(self) -> dict[str, Any]:
        return {name: json.loads(content) for name, content in self._db.execute("SELECT name, content FROM documents")}

    def put(self, **documents: Any) -> None:
        """SQLite leaves a row that did not change alone, so an idle watch does not wear the disk."""
        self._db.executemany(
            "INSERT INTO documents VALUES (?1, ?2) ON CONFLICT(name) DO UPDATE SET content = ?2 WHERE content != ?2",
            [(name, json.dumps(document)) for name, document in documents.items()],
        )

    def pending(self) -> Pending:
        rows = self._db.execute("SELECT time_ns, content FROM pending ORDER BY time_ns")
        return {time_ns: json.loads(content) for time_ns, content in rows}

    def put_pending(self, changed: Mapping[int, Mapping[str, float]], closed_ns: int) -> None:
        self._db.executemany("REPLACE INTO pending VALUES (?, ?)", [(t, json.dumps(row)) for t, row in changed.items()])
        self._db.execute("DELETE FROM pending WHERE time_ns < ?", [closed_ns])

    def steps(self, columns: Sequence[str]) -> pd.DataFrame:
        rows = self._db.execute("SELECT time_ns, means FROM steps ORDER BY time_ns").fetchall()
        means = np.frombuffer(b"".join(means for _, means in rows), "<f8").reshape(len(rows), len(columns))
        return pd.DataFrame(means, time_index([time_ns for time_ns, _ in rows]), columns)

    def put_steps(self, steps: pd.DataFrame, kept_from: pd.Timestamp) -> None:
        means = (row.tobytes() for row in steps.to_numpy("<f8"))
        times = steps.index.as_unit("ns").asi8.tolist()
        self._db.executemany("INSERT INTO steps VALUES (?, ?)", zip(times, means, strict=True))
        self._db.execute("DELETE FROM steps WHERE time_ns < ?", [kept_from.value])

    def unsent(self) -> list[tuple[int, str]]:
        return self._db.execute("SELECT number, line FROM outbox ORDER BY number LIMIT 1000").fetchall()

    def put_unsent(self, lines: Iterable[str]) -> None:
        self._db.executemany("INSERT INTO outbox (line) VALUES (?)", [[line] for line in lines])

    def sent(self, number: int) -> None:
        with self.transaction():
            self._db.execute("DELETE FROM outbox WHERE number = ?", [number])

    def close(self) -> None:
        self._db.close()

    def _claim(self, fingerprint: str) -> None:
        if not self._db.execute("SELECT name FROM sqlite_master").fetchall():
            for table, columns in _TABLES.items():
                self._db.execute(f"CREATE TABLE {table} ({columns})")
            self.put(format=FORMAT, model=fingerprint)
        documents = self.documents()
        if documents["format"] != FORMAT:
            message = f"the state has format {documents['format']}, and this version of gridlens reads format {FORMAT}"
            raise self._refusal(message, "Upgrade gridlens")
        if documents["model"] != fingerprint:
            raise self._refusal("this state belongs to another model", _AFRESH)

    def _refusal(self, message: str, remedy: str) -> InputError:
        return InputError(Problem(str(self._path), message, remedy))


def time_index(times_ns: Iterable[int]) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.fromiter(times_ns, np.int64).view("datetime64[ns]"), tz="UTC", name="time")
