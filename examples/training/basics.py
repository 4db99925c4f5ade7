"""What the examples share: the choice of device, and a small task to learn."""

import argparse
import math

import evring
import torch
import torch.distributed as dist
from torch import nn

CLASSES = 3
WIDTH = 128


def add_device_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=["cuda", "cpu"], help="default: cuda, if there is one")


def pick_device(kind: str | None, index: int = 0) -> torch.device:
    if kind == "cpu" or (kind is None and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise SystemExit("--device cuda: PyTorch finds no GPU")
    device = torch.device("cuda", index % torch.cuda.device_count())
    torch.cuda.set_device(device)
    return device


def stream_of(device: torch.device) -> evring.StreamLike:
    """Where work on `device` runs, and so where its events are recorded and waited for."""
    return torch.cuda.current_stream(device) if device.type == "cuda" else evring.HOST


def join_process_group(backend: str) -> None:
    """torchrun's store outlives a restart, and Gloo would find the dead ranks' addresses in it."""
    store, rank, size = next(dist.rendezvous("env://"))
    run = (store.add("started", 1) - 1) // size
    dist.init_process_group(
        backend, store=dist.PrefixStore(f"run-{run}", store), rank=rank, world_size=size
    )


def say(line: str) -> None:
    """Prints in one write, so that the lines of several processes don't mix."""
    print(line + "\n", end="", flush=True)


def make_classifier(device: torch.device) -> nn.Sequential:
    """Two stages, with the same initial weights in every process."""
    torch.manual_seed(0)
    first = nn.Sequential(nn.Linear(2, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU())
    second = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, CLASSES))
    return nn.Sequential(first, second).to(device)


def make_spirals(seed: int, count: int, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """Points on interleaved spirals, and which spiral each is on."""
    generator = torch.Generator().manual_seed(seed)
    labels = torch.randint(CLASSES, (count,), generator=generator)
    radius = torch.rand(count, generator=generator)
    noise = 0.1 * torch.randn(count, generator=generator)
    angle = 2 * math.pi * labels / CLASSES + 4 * radius + noise
    points = 3 * torch.stack([radius * angle.cos(), radius * angle.sin()], dim=1)
    return points.to(device), labels.to(device)
