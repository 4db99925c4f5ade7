"""The code of the README and the tutorial runs as pasted, and prints what those pages say."""

import doctest
import inspect
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import evring
import pytest
from harness import PATIENCE, PROGRAMS, Daemon, eventually, running

ROOT = Path(__file__).resolve().parents[3]


def blocks_of(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", (ROOT / page).read_text())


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


def test_the_last_program_prints_it_under_torchrun_too(tmp_path):
    pytest.importorskip("torch")
    source, shown = programs_of("docs/tutorial.md")[-1].values
    # The survivor takes longer to report than torchrun takes to notice the death.
    slowed = source.replace("    print(", "    __import__('time').sleep(1); print(")
    assert slowed != source
    (tmp_path / "job.py").write_text(slowed)
    arguments = re.search(r"`torchrun (--.*)`", (ROOT / "docs/tutorial.md").read_text())[1].split()
    command = [sys.executable, "-m", "torch.distributed.run", "--local-addr=127.0.0.1", *arguments]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    ran = subprocess.run(
        command,
        cwd=tmp_path,
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
        timeout=PATIENCE,
        check=False,
    )
    assert ran.stdout == shown


def put_one(channel):
    with channel:
        channel.put("batch")


def die_before_putting(_):
    os.kill(os.getpid(), signal.SIGKILL)


def run_the_pool_example(load, batches):
    (source,) = [each for each in blocks_of("docs/channels.md", "python") if "keeper" in each]
    source = source.replace("    ...", "    batches.append(batch)")
    names = {"evring": evring, "channel": evring.Channel(), "load": load, "batches": batches}
    exec("import concurrent.futures, copy, os, threading\n" + source, names)  # noqa: S102


def test_the_pool_example_gets_every_batch_and_ends():
    run_the_pool_example(put_one, batches := [])
    assert batches == ["batch"] * 8


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_the_pool_example_raises_if_a_worker_is_killed():
    with pytest.raises(evring.ProducerLost):
        run_the_pool_example(die_before_putting, [])


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_no_block_escapes_these_tests(page):
    fences = re.findall(r"^```(.*)", (ROOT / page).read_text(), re.MULTILINE)
    tested = {"python", "text"} | ({"sh", "console"} if page == "README.md" else set())
    assert set(fences[::2]) <= tested


def readme_commands():
    lines = "".join(blocks_of("README.md", "sh")).splitlines()
    return [line.partition("#")[0].strip() for line in lines]


def test_the_readmes_scripts_are_run_by_the_test_command():
    scripts = {each for each in readme_commands() if each.startswith("scripts/")}
    run_there = re.findall(r"^ +(scripts/\w+)", (ROOT / "scripts/test").read_text(), re.MULTILINE)
    assert "scripts/demo" in scripts
    assert scripts <= {"scripts/test", *run_there}


def test_the_readmes_other_commands_install_the_wheel(tmp_path):
    if "manylinux" not in (wheel := os.environ.get("EVRING_WHEEL", "")):
        pytest.skip("EVRING_WHEEL is not from scripts/wheel")
    (tmp_path / "build").mkdir()
    (tmp_path / "build/dist").symlink_to(Path(wheel).parent)
    commands = [each for each in readme_commands() if not each.startswith("scripts/")]
    script = "\n".join([*commands, "evring --version"])
    environment = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    output = subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, env=environment)
    assert output.decode().split()[-1] == evring.__version__


def stop_with_a_record_pending():
    evring.set_label("trainer")
    with evring.Event(name="grads") as grads:
        grads.record()
        with grads.begin():
            os.kill(os.getpid(), signal.SIGSTOP)


def wait_for_it():
    evring.set_label("reducer")
    evring.Event.open("grads", PATIENCE).fence(2).synchronize()


def test_why_prints_the_readmes_picture():
    def without_particulars(text):
        text = re.sub(r"waited .* on", "waited on", text)
        return re.sub(r"(pid|CONT) \d+( \([^,]*)?", "", text)

    (picture,) = blocks_of("README.md", "console")
    command, shown = picture.removeprefix("$ ").split("\n", 1)

    def output():
        return subprocess.check_output(f"{PROGRAMS}/{command}".split(), text=True)

    with running(stop_with_a_record_pending) as trainer, running(wait_for_it):
        eventually(lambda: "stopped" in output())
        printed = output()
        os.kill(trainer.pid, signal.SIGCONT)
    assert without_particulars(printed) == without_particulars(shown)


@pytest.mark.parametrize(
    "page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda page: page.name
)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_python_reference_describes_every_public_name():
    public = {name: getattr(evring, name) for name in evring.__all__ if not name.endswith("Like")}
    for name, kind in list(public.items()):
        if inspect.isclass(kind) and not issubclass(kind, Exception | tuple):
            public |= {
                f"{name}.{each}": getattr(kind, each) for each in dir(kind) if each[0] != "_"
            }

    def is_described(name, member):
        # A compiled function's docstring starts with its signature.
        lines = (inspect.getdoc(member) or "").splitlines()
        return any(not line.startswith(name.rpartition(".")[2] + "(") for line in lines)

    assert [name for name, member in public.items() if not is_described(name, member)] == []
