"""Reads a program's commands and options from its --help, as CLI11 lays that out."""

import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

NOTE = r"Needs:|Excludes:|REQUIRED|\(Env:"  # What CLI11 adds to an option's term.


@dataclass
class Parameter:
    """An option, or a positional argument."""

    names: list[str]
    help: str
    value: str  # What it takes, such as PATH. Empty for a flag.
    choices: list[str]
    notes: list[str]  # Its default, and what it needs or excludes.

    @property
    def takes_file(self) -> bool:
        return self.value in ("FILE", "PATH")


@dataclass
class Command:
    """A program, or one of its commands."""

    name: str
    summary: str
    usage: str
    positionals: list[Parameter] = field(default_factory=list)
    options: list[Parameter] = field(default_factory=list)
    commands: list["Command"] = field(default_factory=list)
    footer: list[str] = field(default_factory=list)

    @property
    def takes_event(self) -> bool:
        """Whether it takes the name of an event that exists."""
        return self.name != "create" and any(each.names == ["NAME"] for each in self.positionals)

    @property
    def takes_command_line(self) -> bool:
        """Whether another program's command line follows "--"."""
        return " -- " in self.usage


def split_entries(lines: list[str], column: int) -> list[tuple[str, str]]:
    """Pairs each term with its help, which is on the next line if the term is long."""
    entries = []
    for entry in re.split(r"\n(?=  \S)", "\n".join(lines)):
        first, *rest = entry.splitlines()
        if re.match(rf" (?!{NOTE})[A-Z]", first[column - 1 :]) or not rest:
            term, help_lines = first[:column], [first[column:], *rest]
        else:
            term, help_lines = first, rest
        entries.append((term.strip(), " ".join(line.strip() for line in help_lines)))
    return entries


def parse_parameter(term: str, help_text: str) -> Parameter:
    term, *notes = re.split(rf" (?={NOTE})", term)
    names, _, value = term.partition(" ")
    # Older versions of CLI11 write PATH=default, and newer ones PATH [default].
    if default := re.search(r"=(.+)$| \[(.+)\]$", value):
        notes.insert(0, f"Default: {default[1] or default[2]}")
    choices = re.search(r"\{(.+)\}", value)
    value = re.split(r"[ :=]", value)[0]
    return Parameter(
        names.split(","), help_text, value, choices[1].split(",") if choices else [], notes
    )


def read_command(program: Path, *words: str) -> Command:
    text = subprocess.check_output([program, *words, "--help"], text=True)
    head = re.match(r"(.+?)\nUsage: ([^\n]+)\n", text, re.DOTALL)
    help_entry = re.search(r"^  -h, ?--help +", text, re.MULTILINE)
    if not head or not help_entry or not head[2].startswith(" ".join([program.name, *words])):
        raise ValueError(f"cannot understand the help of {program}:\n{text}")
    command = Command(words[-1] if words else program.name, head[1].splitlines()[0], head[2])
    column = len(help_entry[0])

    for paragraph in filter(None, re.split(r"\n\n+", text[head.end() :].strip())):
        title, *lines = paragraph.splitlines()
        if title == "Positionals:":
            command.positionals += [parse_parameter(*each) for each in split_entries(lines, column)]
        elif title.endswith("ommands:"):
            names = [name for name, _ in split_entries(lines, column)]
            command.commands += [read_command(program, *words, name) for name in names]
        elif lines and lines[0].startswith("  -"):
            command.options += [parse_parameter(*each) for each in split_entries(lines, column)]
        else:
            command.footer.append(paragraph)
    return command
