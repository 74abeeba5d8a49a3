"""Rows from values that come without a time, and often only when they change."""

from collections.abc import Mapping

from pydantic import BaseModel

from gridlens.io.live.feed import NS, Row

_HOLD_NS = 15 * 60 * NS


class Held(BaseModel):
    """`sums` has, for the interval that `until_ns` is in, each column's integral and the nanoseconds that it covers."""

    values: dict[str, float] = {}
    heard_ns: dict[str, int] = {}
    sums: dict[str, tuple[float, int]] = {}
    until_ns: int = 0


class Sampler:
    """Means over time, so that neither a repeat nor a burst from the broker's queue weighs anything.

    A value holds until the next, for as long as its device is heard on any of its columns: a full battery or a dark
    roof may say nothing for hours, but a silent home must not pass for a steady one. The device "" is heard with all.

    >>> sampler = Sampler(Held(), {"pv": "A"}, interval_ns=60 * NS)
    >>> sampler.take(0, {"pv": 1.0}), sampler.take(45 * NS, {"pv": 5.0}), sampler.take(60 * NS, {})
    ([], [], [Row(time_ns=0, values={'pv': 2.0})])
    """

    def __init__(self, state: Held, device_of: Mapping[str, str], interval_ns: int) -> None:
        self._state, self._device_of, self._interval_ns = state, device_of, interval_ns
        self._hold_ns = max(_HOLD_NS, 2 * interval_ns)

    def take(self, now_ns: int, values: Mapping[str, float], *, retained: bool = False) -> list[Row]:
        """The intervals that have ended by now. NaN ends a value; a retained one is no sign of life."""
        state, rows = self._state, self._advance(now_ns)
        for column, value in values.items():
            if value != value:
                state.values.pop(column, None)
                continue
            state.values[column] = value
            if not retained:
                state.heard_ns[""] = state.heard_ns[self._device_of[column]] = now_ns
        return rows

    def _advance(self, now_ns: int) -> list[Row]:
        state, rows = self._state, []
        while state.until_ns < now_ns:
            start = state.until_ns - state.until_ns % self._interval_ns
            if not state.sums and ("" not in state.heard_ns or state.heard_ns[""] + self._hold_ns <= state.until_ns):
                state.until_ns = now_ns
                break
            stop = min(now_ns, start + self._interval_ns)
            for column, value in state.values.items():
                heard = state.heard_ns.get(self._device_of[column])
                if heard is not None and (span := min(stop, heard + self._hold_ns) - state.until_ns) > 0:
                    integral, covered = state.sums.get(column, (0.0, 0))
                    state.sums[column] = integral + value * span, covered + span
            state.until_ns = stop
            if stop == start + self._interval_ns:
                means = {c: total / span for c, (total, span) in state.sums.items() if 2 * span >= self._interval_ns}
                rows += [Row(start, means)] if means else []
                state.sums = {}
        return rows
