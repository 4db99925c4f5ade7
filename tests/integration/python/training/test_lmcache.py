"""evring.lmcache, with the real LMCache."""

import pytest
from launching import PROGRAMS, ROOT, needs, run

pytestmark = needs("torch")


@pytest.fixture
def installed(tmp_path):
    """A folder with the metadata that installing the wheel leaves."""
    project = pytest.importorskip("tomllib").loads((ROOT / "pyproject.toml").read_text())["project"]
    plugins = project["entry-points"]["lmcache.device_plugins"]
    metadata = tmp_path / "evring-0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: evring\nVersion: 0\n")
    lines = ["[lmcache.device_plugins]", *(f"{name} = {value}" for name, value in plugins.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    return tmp_path


@needs("lmcache")
@pytest.mark.parametrize(
    ("selected", "picked"),
    [("", "cuda lmcache.v1.platform.base.event_ipc"), ("evring", "evring evring.lmcache")],
    ids=["not-selected", "selected"],
)
def test_is_used_only_if_selected(installed, selected, picked):
    output = run(
        PROGRAMS / "lmcache_choice.py", PYTHONPATH=installed, LMCACHE_DEVICE_BACKEND=selected
    )
    assert f"picked {picked}\n" in output


@needs("lmcache")
def test_server_caches_finished_data_and_nothing_of_a_dead_engine():
    run(PROGRAMS / "lmcache_store.py", CUDA_VISIBLE_DEVICES="")


@needs("lmcache")
def test_engine_goes_on_without_a_server_that_dies():
    assert "will never finish: ProducerLost" in run(PROGRAMS / "lmcache_engine.py")


@pytest.mark.gpu
def test_wait_on_a_stream_raises_if_the_engine_dies():
    run(PROGRAMS / "lmcache_streams.py")
