"""The programs of the README and the tutorial run as pasted, and print what those pages say."""

import doctest
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from harness import PATIENCE, Daemon

ROOT = Path(__file__).resolve().parents[3]


def programs_of(page):
    text = (ROOT / page).read_text()
    found = re.findall(r"```python\n([^`]*)```\s*```text\n([^`]*)```", text)
    assert len(found) == text.count("```python"), f"a program in {page} shows no output"
    return [pytest.param(*each, id=f"{page}-{n}") for n, each in enumerate(found, 1)]


def start(program, environment):
    return subprocess.Popen(
        [sys.executable, program], env=os.environ | environment, stdout=subprocess.PIPE, text=True
    )


def run_on_two_nodes(program):
    pytest.importorskip("torch")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    job = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "GLOO_SOCKET_IFNAME": "lo"}
    job["WORLD_SIZE"] = "2"
    with Daemon() as other, start(program, job | other.environment | {"RANK": "1"}):
        return run(program, job | {"RANK": "0"})


def run(program, environment):
    with start(program, environment) as process:
        output, _ = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0
    return output


@pytest.mark.parametrize(
    ("source", "shown"), programs_of("README.md") + programs_of("docs/tutorial.md")
)
def test_a_program_prints_what_is_shown(tmp_path, source, shown):
    program = tmp_path / "program.py"
    program.write_text(source)
    output = run_on_two_nodes(program) if "evring.torch" in source else run(program, {})
    assert doctest.OutputChecker().check_output(shown, output, doctest.ELLIPSIS), output
