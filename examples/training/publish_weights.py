"""A trainer publishes its weights to readers that come and go, and is itself restarted.

    python publish_weights.py --readers 3 --kill-at 4

The first reader follows along. The others join once the trainer has gone, and still get its last
weights. A restarted trainer resumes from the channel too, since its memory outlives its writer.
"""

import argparse
import os
import signal

import evring
import torch
from basics import add_device_argument, make_classifier, make_spirals, pick_device, say
from torch import nn


@torch.no_grad()
def report(who: str, version: int, model: nn.Module, device: torch.device) -> None:
    points, labels = make_spirals(0, 1024, device)
    say(f"{who}, version {version}: loss {nn.functional.cross_entropy(model(points), labels):.6f}")


def read(label: str, weights: evring.Channel, kind: str | None) -> None:
    evring.set_label(label)
    model = make_classifier(device := pick_device(kind))
    while True:
        try:
            # On a GPU, `finished` keeps out weights that a dying trainer leaves half written.
            version, state = weights.get(finished=True)
        except evring.ProducerLost as lost:
            say(f"{label} keeps its weights: {lost.culprit.label} has died")
        except evring.ProducerClosed:
            return
        else:
            model.load_state_dict(state)
            report(label, version, model, device)


def train(weights: evring.Channel, kind: str | None, versions: int, kill_at: int | None) -> None:
    evring.set_label("trainer")
    model, done = make_classifier(device := pick_device(kind)), 0
    optimizer = torch.optim.SGD(model.parameters(), lr=0.2, momentum=0.9)
    with weights:
        if weights.sequence:
            done, state = weights.get(finished=True)
            model.load_state_dict(state)
            say(f"trainer resumes from version {done}")
        for version in range(done + 1, versions + 1):
            for seed in range(10 * version, 10 * version + 10):
                points, labels = make_spirals(seed, 256, device)
                optimizer.zero_grad()
                nn.functional.cross_entropy(model(points), labels).backward()
                optimizer.step()
            weights.put((version, model.state_dict()))
            report("trainer", version, model, device)
            if version == kill_at:
                os.kill(os.getpid(), signal.SIGKILL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_device_argument(parser)
    parser.add_argument("--readers", type=int, default=3)
    parser.add_argument("--versions", type=int, default=10)
    parser.add_argument("--kill-at", type=int, metavar="VERSION", help="kill the trainer once")
    args = parser.parse_args()

    spawn = torch.multiprocessing.get_context("spawn")  # A forked child could not use the GPU.
    weights = evring.Channel(slot_bytes=1 << 20, device=pick_device(args.device), mode="latest")
    readers = [
        spawn.Process(target=read, args=(f"reader {index}", weights, args.device))
        for index in range(args.readers)
    ]
    for reader in readers[:1]:
        reader.start()
    for kill_at in (args.kill_at, None):
        trainer = spawn.Process(target=train, args=(weights, args.device, args.versions, kill_at))
        trainer.start()
        trainer.join()
        if trainer.exitcode == 0:
            break
    for reader in readers[1:]:
        reader.start()
    for reader in readers:
        reader.join()


if __name__ == "__main__":
    main()
