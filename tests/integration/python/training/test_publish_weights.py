"""examples/training/publish_weights.py"""

import pytest
from launching import EXAMPLES, needs, numbered, on_each_device, run

pytestmark = needs("torch")


@on_each_device
def test_readers_get_every_version_whole_and_killed_ones_are_left_behind(device):
    output = run(EXAMPLES / "publish_weights.py", "--device", device, "--kill-at", 4, 0)

    def losses(who):
        return numbered(who + ", version {}: loss {}", output)

    published = losses("trainer")
    assert list(published) == list(range(1, 11))
    assert published[10] < published[1] / 4
    assert losses("reader 0") == pytest.approx({n: published[n] for n in (1, 2, 3)}, abs=1e-5)
    assert losses("reader 1") == {}
    assert losses("reader 2") == pytest.approx(published, abs=1e-5)
    assert "trainer goes on without reader 0" in output
    assert "trainer goes on without reader 1" in output
