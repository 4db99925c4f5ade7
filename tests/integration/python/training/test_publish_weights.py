"""examples/training/publish_weights.py"""

import pytest
from launching import EXAMPLES, needs, numbered, on_each_device, run

pytestmark = needs("torch")


@on_each_device
def test_readers_get_whole_versions_however_late_and_the_trainer_resumes(device):
    arguments = "--device", device, "--readers", 2, "--kill-at", 4
    output = run(EXAMPLES / "publish_weights.py", *arguments)

    def losses(who):
        return numbered(who + ", version {}: loss {}", output)

    published = losses("trainer")
    assert list(published) == list(range(1, 11))
    assert published[10] < published[1] / 4
    assert "trainer resumes from version 4" in output
    assert output.count("reader 0 keeps its weights: trainer has died") == 1
    assert {4, 10} <= losses("reader 0").keys()
    for version, loss in losses("reader 0").items():
        assert loss == pytest.approx(published[version], abs=1e-5)
    assert losses("reader 1") == pytest.approx({10: published[10]}, abs=1e-5)
