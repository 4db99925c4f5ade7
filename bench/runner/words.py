"""Figures and verdicts in words, the same in the terminal, the page and the chart."""

from collections.abc import Callable

from .model import EVRING, Figure, Result, Run, Score, Unit, Verdict

HEADINGS = ("p50", "p99", "CPU", "evring is", "Target")

_SCALES: dict[Unit, list[tuple[float, str]]] = {
    "us": [(1e6, " s"), (1e3, " ms"), (1, " µs"), (1e-3, " ns")],
    "bytes": [(1e6, " MB"), (1, " B")],
    "percent": [(1, "%")],
}


def number(value: float, extra: int = 0) -> str:
    """With `extra` digits beyond the usual, as in the next three."""
    return f"{value:,.{extra}f}" if value >= 100 else f"{round(value, 3 + extra):.{3 + extra}g}"


def quantity(value: float, unit: Unit, extra: int = 0) -> str:
    scales = _SCALES[unit]
    scale, symbol = next((entry for entry in scales if value >= entry[0]), scales[-1])
    return number(value / scale, extra) + symbol


def share(cpu_percent: float, extra: int = 0) -> str:
    return f"{cpu_percent:.{extra + (0 if cpu_percent >= 10 else 1)}f}%"


def comparison(ratio: float, extra: int = 0) -> str:
    """`ratio` is evring's time over a peer's."""
    times = number(max(ratio, 1 / ratio), extra)
    return "level" if times == "1" else f"{times}× {'faster' if ratio < 1 else 'slower'}"


def _clearly(show: Callable[[float, int], str], value: float, verdicts: list[Verdict]) -> str:
    """With enough digits that a value that missed a limit does not read the same as the limit."""
    limits = [verdict.limit for verdict in verdicts if not verdict.met]
    extra = 0
    while extra < 9 and any(show(value, extra) == show(limit, extra) for limit in limits):
        extra += 1
    return show(value, extra)


def target(verdict: Verdict, unit: Unit) -> str:
    if verdict.figure == "cpu_percent":
        if verdict.peer:
            has = _clearly(
                lambda part, extra: share(100 * part, extra), verdict.measured, [verdict]
            )
            return f"{verdict.limit:.0%} of its CPU time (has {has})"
        return f"CPU within {quantity(verdict.limit, 'percent')}"
    if not verdict.peer:
        return f"{'p99 ' if verdict.figure == 'p99' else ''}within {quantity(verdict.limit, unit)}"
    if verdict.limit == 1:
        return "no slower"
    return comparison(verdict.limit) if verdict.limit < 1 else f"within {verdict.limit:g}×"


def verdicts_on(score: Score, result: Result) -> list[Verdict]:
    """A target goes on the line that has its figure or its ratio."""
    return [
        verdict
        for verdict in result.verdicts
        if score.contestant == (verdict.peer if verdict.peer and not result.baseline else EVRING)
    ]


def standing(score: Score, result: Result) -> str:
    """The line's ratio."""
    if score.evring_ratio is None:
        return "the baseline" if score.contestant == result.baseline else ""
    verdicts = [each for each in verdicts_on(score, result) if each.peer and each.figure == "p50"]
    return _clearly(comparison, score.evring_ratio, verdicts)


def outcome(ours: Score, peer: Score) -> str:
    """With any great difference in CPU use, which the time may be traded for."""
    assert peer.evring_ratio is not None
    mine, theirs = ours.cpu_percent, peer.cpu_percent
    if mine and theirs and max(mine / theirs, theirs / mine) >= 1.5:
        return f"{comparison(peer.evring_ratio)}, at {share(mine)} CPU against {share(theirs)}"
    return comparison(peer.evring_ratio)


def cells(score: Score, result: Result, missed: str) -> list[str]:
    """One for each of HEADINGS."""
    verdicts = verdicts_on(score, result)

    def amount(value: float, extra: int) -> str:
        return quantity(value, result.unit, extra)

    def cell(figure: Figure, show: Callable[[float, int], str]) -> str:
        outright = [each for each in verdicts if not each.peer and each.figure == figure]
        return _clearly(show, getattr(score, figure), outright)

    return [
        cell("p50", amount),
        cell("p99", amount) if score.samples > 1 else "",
        "" if score.cpu_percent is None else cell("cpu_percent", share),
        standing(score, result),
        "; ".join(
            f"{'met' if verdict.met else missed}: {target(verdict, result.unit)}"
            for verdict in verdicts
        ),
    ]


def machine(run: Run) -> str:
    packages = ", ".join(f"{name} {version}" for name, version in run.packages.items())
    return "; ".join([run.gpu or "no GPU", run.cpu, run.kernel, packages])


def totals(run: Run) -> str:
    outcomes = [result.outcome for result in run.results]
    met = [verdict.met for result in run.results for verdict in result.verdicts]
    return (
        f"Rows: {outcomes.count('measured')} measured, {outcomes.count('skipped')} skipped, "
        f"{outcomes.count('failed')} failed, in {run.seconds:.0f} s. "
        f"Targets met: {sum(met)} of {len(met)}."
    )
