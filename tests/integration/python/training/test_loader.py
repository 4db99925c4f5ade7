"""examples/training/loader.py"""

from launching import EXAMPLES, needs, numbered, on_each_device, run

pytestmark = needs("torch")


@on_each_device
def test_the_trainer_goes_on_with_replacements_of_killed_workers(device):
    output = run(EXAMPLES / "loader.py", "--device", device, "--kill-every", 40)
    losses = numbered("step {}: loss {}", output)
    assert losses[100] < losses[1] / 4
    assert output.count("trainer replaces worker 0\n") == 1
    assert output.count("trainer replaces worker 1\n") == 1
    assert "Traceback" not in output
