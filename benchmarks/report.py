"""What a suite yields, and the table, JSON and plot made of it."""

import json
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

_MOST_BARS = 150


class Row(NamedTuple):
    """Microseconds. The first peer is the one that the ratio refers to."""

    ours: float
    peers: dict[str, float]
    floor: float | None = None
    """The bytes that must move, at the measured copy rate."""
    note: str = ""
    details: dict[str, float] | None = None
    """The ratios behind a mean."""

    @property
    def ratio(self) -> float | None:
        return next((time / self.ours for time in self.peers.values()), None)

    def with_fastest_first(self) -> "Row":
        return self._replace(peers=dict(sorted(self.peers.items(), key=lambda peer: peer[1])))


class Case(NamedTuple):
    name: str
    measure: Callable[[], Row]
    """Checks the result, then times it."""
    curve: tuple[str, int] | None = None
    """Its series and its number of keys, in the plot of rate against size."""
    mean_of: str | tuple[str, ...] = ()
    """The set of cases whose ratios are summed up together, or several such sets."""
    calls: Sequence[partial[Any]] = ()
    """Its calls of dpsort, with an `ArraySpec` for each array, so that a suite's kernels can be compiled at once."""


HEADING = "| work | dpsort, µs | peers, µs | ratio | floor, µs | note |\n|---|---|---|---|---|---|"


def table_line(name: str, row: Row) -> str:
    peers = "; ".join(f"{peer} {_figure(time)}" for peer, time in row.peers.items())
    ratio = f"{row.ratio:.2f}x" if row.ratio else ""
    return f"| {name} | {_figure(row.ours)} | {peers} | {ratio} | {_figure(row.floor)} | {row.note} |"


def means(results: Sequence[tuple[Case, Row]]) -> list[str]:
    """For each set, against its rows' first peers, and against each further peer if all its rows have the same."""
    sets: dict[str, dict[str, Row]] = {}
    for case, row in results:
        for name in (case.mean_of,) if isinstance(case.mean_of, str) else case.mean_of:
            if row.peers:
                sets.setdefault(name, {})[case.name] = row
    lines = []
    for name, rows in sorted(sets.items()):
        lines.append(_summary(name, {work: row.ratio for work, row in rows.items() if row.ratio}))
        peers, *other_peers = {tuple(row.peers) for row in rows.values()}
        for peer in () if other_peers else peers[1:]:
            ratios = {work: row.peers[peer] / row.ours for work, row in rows.items()}
            lines.append(_summary(f"{name}, against {peer}", ratios))
    return lines


def write(stem: Path, setting: Sequence[str], results: Sequence[tuple[Case, Row]]) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    lines = ["; ".join(setting), "", HEADING, *(table_line(case.name, row) for case, row in results), ""]
    lines += [f"- {line}" for line in means(results)] + [""]
    stem.with_suffix(".md").write_text("\n".join(lines), encoding="utf-8")
    records = [{"work": case.name, **row._asdict(), "ratio": row.ratio} for case, row in results]
    stem.with_suffix(".json").write_text(json.dumps({"setting": setting, "rows": records}, indent=1))
    if len(compared := {case.name: row for case, row in results if row.ratio}) <= _MOST_BARS:
        _plot(stem.with_suffix(".png"), setting[0], compared)
    if curves := [(*case.curve, row) for case, row in results if case.curve]:
        _plot_rates(stem.with_name(f"{stem.name}-rates.png"), setting[0], curves)


def _summary(name: str, ratios: dict[str, float]) -> str:
    mean, worst = statistics.geometric_mean(ratios.values()), min(ratios, key=ratios.__getitem__)
    return f"{name}: geometric mean {mean:.2f}x; the least is {ratios[worst]:.2f}x ({worst})"


def _figure(microseconds: float | None) -> str:
    return "" if microseconds is None else f"{microseconds:,.{0 if microseconds >= 100 else 1}f}"


def _plot(path: Path, title: str, rows: dict[str, Row]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 1.2 + 0.26 * len(rows)), layout="constrained")
    axes = figure.subplots()
    labels = [f"{name}, against {next(iter(row.peers))}" for name, row in rows.items()]
    axes.bar_label(axes.barh(labels, [row.ratio for row in rows.values()]), fmt="%.2f", padding=2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(title=title, xlabel="the peer's time over dpsort's")
    axes.invert_yaxis()
    figure.savefig(path, dpi=100)


def _plot_rates(path: Path, title: str, points: Sequence[tuple[str, int, Row]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    for number, series in enumerate(dict.fromkeys(name for name, _, _ in points)):
        rows = {keys: row for name, keys, row in points if name == series}
        peer = next(iter(next(iter(rows.values())).peers))
        ours = [keys / row.ours / 1e3 for keys, row in rows.items()]
        theirs = [keys / row.peers[peer] / 1e3 for keys, row in rows.items()]
        axes.plot(list(rows), ours, f"C{number}o-", label=f"dpsort, {series}")
        axes.plot(list(rows), theirs, f"C{number}.--", label=f"{peer}, {series}")
    axes.set_xscale("log", base=2)
    axes.set(title=title, xlabel="uniform keys", ylabel="billion keys a second", ylim=0)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=100)
