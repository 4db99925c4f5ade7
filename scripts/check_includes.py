#!/usr/bin/env python3
"""Fails if the product's includes run against the layout of docs/architecture.md.

usage: scripts/check_includes.py [ROOT]
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

# The other top-level folders that each may include.
TOP_LEVEL = {
    "include": "",
    "base": "",
    "shm": "include base",
    "gpu": "include base shm",
    "client": "include base shm gpu",
    "daemon": "include base shm",
    "channel": "include base shm",
    "relay": "include base shm",
    "python": "include base shm gpu",
    "cli": "include base shm gpu relay",
}
# Each of these subfolders may include only those before it.
LAYERS = {
    "client": "control session wait guard runtime event api",
    "daemon": "os config arena failure events inspect runtime metrics server",
}
MOST_UNITS_IN_A_CYCLE = 3

INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)

Graph = dict[Path, set[Path]]


def includes(root: Path) -> Iterator[tuple[Path, Path]]:
    """Each of the product's files with each of the project's that it includes."""
    for folder in TOP_LEVEL:
        for source in sorted((root / folder).rglob("*")):
            if source.suffix in (".h", ".hpp", ".cpp"):
                for name in INCLUDE.findall(source.read_text()):
                    for start in (root, root / "include", source.parent):
                        if (start / name).is_file():
                            header = (start / name).resolve()
                            yield source.relative_to(root), header.relative_to(root)


def layer_of(path: Path) -> int:
    """A file directly in the top-level folder, such as main.cpp, comes after all of its layers."""
    layers = LAYERS[path.parts[0]].split()
    if len(path.parts) == 2:
        return len(layers)
    if path.parts[1] not in layers:
        sys.exit(f"{path.parent} is not among the LAYERS in {Path(__file__).name}")
    return layers.index(path.parts[1])


def is_allowed(source: Path, header: Path) -> bool:
    top = source.parts[0]
    if header.parts[0] != top:
        return header.parts[0] in TOP_LEVEL[top].split()
    return top not in LAYERS or layer_of(header) <= layer_of(source)


def unit_of(path: Path) -> Path:
    """A C++ header and its source file are one unit. A C header stands alone."""
    return path if path.suffix == ".h" else path.with_suffix("")


def reachable(graph: Graph, start: Path) -> set[Path]:
    found, fresh = set[Path](), {start}
    while fresh:
        found |= fresh
        fresh = {each for node in fresh for each in graph.get(node, ())} - found
    return found


def cycles(graph: Graph, larger_than: int) -> list[str]:
    """The groups of nodes that all reach each other."""
    reach = {node: reachable(graph, node) for node in graph}
    groups = {
        frozenset(other for other in reach[node] if node in reach.get(other, ())) for node in graph
    }
    return sorted(", ".join(sorted(map(str, each))) for each in groups if len(each) > larger_than)


def faults(root: Path) -> Iterator[str]:
    folders: Graph = defaultdict(set)
    units: Graph = defaultdict(set)
    for source, header in includes(root):
        if not is_allowed(source, header):
            yield f"{source} includes {header}, against the direction of the layout"
        folders[source.parent].add(header.parent)
        units[unit_of(source)].add(unit_of(header))
    for group in cycles(folders, 1):
        yield f"these folders include each other: {group}"
    for group in cycles(units, MOST_UNITS_IN_A_CYCLE):
        yield f"a cycle ties more than {MOST_UNITS_IN_A_CYCLE} units: {group}"


if __name__ == "__main__":
    checkout = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1]
    sys.exit("\n".join(faults(checkout.resolve())) or None)
