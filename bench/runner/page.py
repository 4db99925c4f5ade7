"""Puts a run in docs/: its JSON, its chart, and its tables in performance.md."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from . import chart, words
from .catalogue import CUDA, PYTORCH, QUEUE
from .model import EVRING, Result, Run, Score

_BEGIN = "<!-- scripts/bench --publish writes from here -->"
_END = "<!-- to here -->"


class Line(NamedTuple):
    row: str
    peer: str | None = None  # What people would otherwise use.
    title: str | None = None  # By default, the row's.
    ours: str = EVRING


WHOLE_JOBS = (
    Line("channel/gpu:write-1MiB", QUEUE),
    Line(
        "channel/gpu:write-1MiB",
        QUEUE,
        "The same, with from_dlpack for each message and not once a slot",
        "evring, from_dlpack each time",
    ),
    Line("channel/gpu:put-1MiB", QUEUE),
    Line("channel/cpu:put-1MiB", QUEUE),
    Line("channel/batches", "DataLoader"),
    Line("channel/weights:update", "queue and device synchronize"),
    Line(
        "channel/weights:stall", "queue and device synchronize", "How long their sender is held up"
    ),
    Line("python/step", PYTORCH),
    Line("python/lockstep", "pipes", "A step of lockstep_rl.py: a policy and its environments"),
    Line("hosts/hop", "Gloo"),
    Line("gpu/kill-record"),
    Line("hosts/kill:2", title="SIGKILL until a waiter on another node has the culprit"),
    Line("hosts/kill:32", title="The same, until one on each of 31 other nodes has"),
)
WAKES = (
    Line("gpu/steady:10ms", CUDA, "A steady 10 ms wait"),
    Line("gpu/irregular:10ms", CUDA, "Waits of 5 to 20 ms"),
    Line("gpu/long-wait", CUDA, "A wait of 1 s"),
    Line("python/wakes:synchronize-steady", title="A steady 10 ms wait, from Python"),
    Line("python/wakes:await-steady", title="The same by await"),
    Line("hosts/wakes:relay-steady", title="The same on another node"),
)
CALLS = (
    Line("gpu/query-pending", CUDA),
    Line("gpu/record-call", CUDA),
    Line("gpu/wait-completed", CUDA),
    Line("gpu/wait-pending", CUDA),
    Line("gpu/lifecycle", CUDA),
    Line("gpu/hop-empty", CUDA),
    Line("gpu/hop-kernel", CUDA),
    Line("host/default", "eventfd"),
    Line("python/torch:record", PYTORCH),
    Line(
        "python/torch:record",
        f"{PYTORCH}, given stream",
        "Python record(), given stream",
        "evring, given stream",
    ),
    Line("python/torch:message-pending", PYTORCH),
)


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
            "### How late a host learns that a GPU has finished",
            "",
            *_table(_pairings(run, WAKES)),
            "",
            "### The cost of a call",
            "",
            "From C++, unless the row says Python.",
            "",
            *_table(_pairings(run, CALLS)),
        ]
    )


def _pairings(run: Run, lines: tuple[Line, ...]) -> list[tuple[Result, Score | None]]:
    measured = {result.name: result for result in run.results if result.outcome == "measured"}
    if missing := {line.row for line in lines} - measured.keys():
        raise ValueError(f"that run has not measured {', '.join(sorted(missing))}")
    return [_pairing(measured[line.row], line) for line in lines]


def _pairing(result: Result, line: Line) -> tuple[Result, Score | None]:
    scores = {each.contestant: each for each in result.scores}
    ours, peer = scores[line.ours], scores[line.peer] if line.peer else None
    return (
        replace(result, title=line.title or result.title, scores=[ours]),
        replace(peer, evring_ratio=ours.p50 / peer.p50) if peer else None,
    )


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
