"""A trainer publishes its weights to several readers, and outlives any of them.

    python publish_weights.py --readers 3 --kill-at 4

Version n goes into one of two shared buffers, and is record n of the trainer's event. A reader
copies it out and makes record n of its own event. The trainer waits for those before it writes
version n + 2, so no reader sees a torn version, however slow it is.
"""

import argparse
import itertools
import os
import signal

import evring
import torch
from basics import add_device_argument, make_classifier, make_spirals, pick_device, say, stream_of
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

BUFFERS = 2
STEPS_PER_VERSION = 10


@torch.no_grad()
def validate(model: nn.Module, device: torch.device) -> float:
    points, labels = make_spirals(0, 1024, device)
    return nn.functional.cross_entropy(model(points), labels).item()


def die_if(is_time: bool) -> None:
    if is_time:
        os.kill(os.getpid(), signal.SIGKILL)


def read(
    label: str, buffers: torch.Tensor, published: evring.Event, copied: evring.Event, kill_at: int
) -> None:
    evring.set_label(label)
    die_if(kill_at == 0)
    device = buffers.device
    model, stream = make_classifier(device), stream_of(device)
    try:
        with copied:
            copied.declare_producer()
            for version in itertools.count(1):
                try:
                    written = published.fence(version).wait(stream)
                except evring.ProducerClosed:
                    return  # The trainer has published its last version.
                weights = buffers[version % BUFFERS].clone()
                die_if(kill_at == version)
                taken = copied.record(stream)

                vector_to_parameters(weights, model.parameters())
                loss = validate(model, device)
                # Raises if a break let the copy start too early, or the trainer write during it.
                evring.wait_all([written, taken])
                say(f"{label}, version {version}: loss {loss:.6f}")
    except evring.Broken as error:
        raise SystemExit(f"{label} stops: {type(error).__name__}: {error}") from None


def train(
    model: nn.Module,
    versions: int,
    buffers: torch.Tensor,
    published: evring.Event,
    readers: dict[str, evring.Event],
) -> None:
    device = buffers.device
    stream = stream_of(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.2, momentum=0.9)
    seeds = itertools.count(1)
    for version in range(1, versions + 1):
        for seed in itertools.islice(seeds, STEPS_PER_VERSION):
            points, labels = make_spirals(seed, 256, device)
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(points), labels).backward()
            optimizer.step()

        # The host waits, and not the stream: a record behind a failed stream wait would fail too,
        # and one reader's death would then stop all the others.
        for label, copied in list(readers.items()) if version > BUFFERS else []:
            try:
                copied.fence(version - BUFFERS).synchronize()
            except evring.Broken:
                say(f"trainer goes on without {label}")
                del readers[label]
        buffers[version % BUFFERS].copy_(parameters_to_vector(model.parameters()).detach())
        published.record(stream)
        say(f"trainer, version {version}: loss {validate(model, device):.6f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add_device_argument(parser)
    parser.add_argument("--readers", type=int, default=3)
    parser.add_argument("--versions", type=int, default=10)
    parser.add_argument(
        "--kill-at",
        type=int,
        nargs="+",
        default=[],
        metavar="VERSION",
        help="kill reader 0, 1... at these versions; 0 is as it starts",
    )
    args = parser.parse_args()

    evring.set_label("trainer")
    device = pick_device(args.device)
    model = make_classifier(device)
    size = sum(parameter.numel() for parameter in model.parameters())
    buffers = torch.zeros(BUFFERS, size, device=device)
    kill_at = dict(enumerate(args.kill_at))
    spawn = torch.multiprocessing.get_context("spawn")  # A forked child could not use the GPU.

    # The events are in no group, so a reader's death breaks its own and no other.
    with evring.Event(producer=True) as published:
        processes, readers = [], {}
        for index in range(args.readers):
            label, copied = f"reader {index}", evring.Event()
            arguments = (label, buffers, published, copied, kill_at.get(index, -1))
            processes.append(spawn.Process(target=read, args=arguments))
            processes[-1].start()
            copied.expect_producer(processes[-1])  # In case it dies before it can say so itself.
            readers[label] = copied
        train(model, args.versions, buffers, published, readers)
    for process in processes:
        process.join()


if __name__ == "__main__":
    main()
