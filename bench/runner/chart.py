"""An SVG of evring against its peers: gains to the right, losses to the left, on one log scale."""

import math
from html import escape

from . import words
from .model import Result, Score

_WIDTH, _TOP, _LINE = 1190, 76, 24
_PEER_X, _LEVEL_X = 430, 910
_DECADE = 110  # Pixels for a factor of ten.
_DECADES = 2  # On each side. A longer bar is cut, and its label stays true.

# It paints its own background, since a page's theme need not be the one that the browser prefers.
_STYLE = """
text { font: 12px system-ui, sans-serif; fill: #1f2328 }
.heading { font-size: 16px; font-weight: 600 }
.quiet { fill: #59636e }
.ground { fill: #fff }
.band { fill: #f3f5f7 }
.grid { stroke: #d1d9e0 }
.faster { fill: #2a78d6 }
.slower { fill: #e0661b }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 }
  .quiet { fill: #9ea7b3 }
  .ground { fill: #0d1117 }
  .band { fill: #171d25 }
  .grid { stroke: #353c45 }
  .faster { fill: #4493f8 }
  .slower { fill: #f0883e }
}
"""


def draw(pairings: list[tuple[Result, Score]]) -> str:
    bottom = _TOP + len(pairings) * _LINE
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {bottom + 12}" role="img">',
        f"<style>{_STYLE}</style>",
        _rect(0, 0, _WIDTH, bottom + 12, "ground"),
        _text(16, 22, "evring against its peers: the ratio of median times", "heading"),
        *(_rect(8, y, _WIDTH - 16, _LINE, "band") for y in range(_TOP, bottom, 2 * _LINE)),
        *_axis(bottom),
    ]
    for place, (result, peer) in enumerate(pairings):
        parts += _bar(_TOP + (place + 0.5) * _LINE, peer, result)
    return "\n".join([*parts, "</svg>\n"])


def _x_of(ratio: float) -> float:
    return _LEVEL_X - _DECADE * max(-_DECADES, min(_DECADES, math.log10(ratio)))


def _axis(bottom: float) -> list[str]:
    parts = [
        _text(_LEVEL_X - 12, _TOP - 28, "← evring is slower", "slower", "end"),
        _text(_LEVEL_X + 12, _TOP - 28, "evring is faster →", "faster"),
    ]
    for decade in range(-_DECADES, _DECADES + 1):
        x = _x_of(10**decade)
        parts.append(_upright(x, _TOP, bottom, "grid"))
        parts.append(_text(x, _TOP - 10, f"{10 ** abs(decade):,}×", "quiet", "middle"))
    return parts


def _bar(y: float, peer: Score, result: Result) -> list[str]:
    assert peer.evring_ratio is not None
    end = _x_of(peer.evring_ratio)
    is_faster = peer.evring_ratio <= 1
    # The label goes on the side that the bar leaves free.
    label_x, anchor = (_LEVEL_X - 6, "end") if is_faster else (_LEVEL_X + 6, "start")
    width = max(abs(end - _LEVEL_X), 1)
    return [
        _text(16, y, result.title),
        _text(_PEER_X, y, peer.contestant, "quiet"),
        _rect(min(end, _LEVEL_X), y - 5.5, width, 11, "faster" if is_faster else "slower"),
        _text(label_x, y, words.outcome(result.scores[0], peer), anchor=anchor),
    ]


def _text(x: float, y: float, text: str, style: str = "", anchor: str = "start") -> str:
    place = f'x="{x:.1f}" y="{y + 4:.1f}" text-anchor="{anchor}"'
    return f'<text {place} class="{style}">{escape(text)}</text>'


def _rect(x: float, y: float, width: float, height: float, style: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height}" class="{style}"/>'


def _upright(x: float, top: float, bottom: float, style: str) -> str:
    return f'<path d="M{x:.1f} {top:.1f}V{bottom:.1f}" class="{style}"/>'
