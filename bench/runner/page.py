"""Puts a run in docs/: its JSON, its chart, and its table in performance.md."""

from collections.abc import Mapping
from pathlib import Path

from . import chart, words
from .catalogue import CALLS, WHOLE_JOBS
from .model import Result, Run, Score

_BEGIN = "<!-- scripts/bench --publish writes from here -->"
_END = "<!-- to here -->"


def publish(run: Run, docs: Path) -> None:
    if run.quick:
        raise ValueError("that is a quick run, whose figures mean nothing")
    page = docs / "performance.md"
    before, begin, rest = page.read_text().partition(_BEGIN)
    _, end, after = rest.partition(_END)
    if not begin or not end:
        raise ValueError(f"{page} lacks the lines {_BEGIN} and {_END}")
    page.write_text(f"{before}{begin}\n\n{_results(run)}\n\n{end}{after}")
    (docs / "performance.svg").write_text(
        chart.draw([(row, peer) for row, peer in _pairings(run, WHOLE_JOBS) if peer])
    )
    (docs / "performance.json").write_text(run.to_json())


def _results(run: Run) -> str:
    return "\n".join(
        [
            f"One run on {run.date}: {words.machine(run)}. Times are medians, and CPU is a share of one core.",
            "",
            *_table(_pairings(run, WHOLE_JOBS)),
            "",
            "![How many times faster or slower evring is than each peer](performance.svg)",
            "",
            "### The cost of a call",
            "",
            *_table(_pairings(run, CALLS)),
        ]
    )


def _pairings(run: Run, peers: Mapping[str, str | None]) -> list[tuple[Result, Score | None]]:
    measured = {result.name: result for result in run.results if result.outcome == "measured"}
    if missing := peers.keys() - measured.keys():
        raise ValueError(f"that run has not measured {', '.join(sorted(missing))}")
    return [
        (measured[name], {each.contestant: each for each in measured[name].scores}.get(peer or ""))
        for name, peer in peers.items()
    ]


def _table(pairings: list[tuple[Result, Score | None]]) -> list[str]:
    lines = [["Work", "evring", "Peer", "", "evring is"], ["---", "--:", "--:", "---", "---"]]
    for result, peer in pairings:
        ours = result.scores[0]
        cells = [words.quantity(each.p50, result.unit) for each in (ours, peer) if each]
        if peer and peer.evring_ratio:
            cells += [peer.contestant, words.outcome(ours, peer)]
        lines.append([result.title, *cells, "", "", ""][:5])
    return [_table_line(cells) for cells in lines]


def _table_line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
