"""A two-stage pipeline over shared tensors, which survives the death of a rank.

    python pipeline.py --single
    torchrun --standalone --nproc-per-node 2 --max-restarts 1 pipeline.py \\
        --checkpoint pipeline.pt --kill-at 25

Both print the same losses. In the second, rank 1 is killed in step 25, and torchrun starts both
ranks again from the checkpoint.
"""

import argparse
import os
import pickle
import signal
from multiprocessing.reduction import ForkingPickler
from pathlib import Path
from typing import Any

import evring
import torch
import torch.distributed as dist
from basics import (
    WIDTH,
    add_device_argument,
    join_process_group,
    make_classifier,
    make_spirals,
    pick_device,
    say,
)
from pipeline_links import CudaLink, Link, open_link
from torch import nn

MICROBATCHES = 4
MICROBATCH_SIZE = 64
CHECKPOINT_INTERVAL = 10
RESTARTS = int(os.environ.get("TORCHELASTIC_RESTART_COUNT", "0"))


def microbatches(step: int, device: torch.device) -> list[tuple[torch.Tensor, torch.Tensor]]:
    points, labels = make_spirals(step, MICROBATCHES * MICROBATCH_SIZE, device)
    return list(zip(points.chunk(MICROBATCHES), labels.chunk(MICROBATCHES), strict=True))


def backpropagate(scores: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    loss = nn.functional.cross_entropy(scores, labels) / MICROBATCHES
    loss.backward()
    return loss.detach()


def make_optimizer(module: nn.Module) -> torch.optim.Optimizer:
    return torch.optim.SGD(module.parameters(), lr=0.2, momentum=0.9)


def report(step: int, losses: list[torch.Tensor]) -> None:
    say(f"step {step}: loss {torch.stack(losses).sum().item():.6f}")


def train_in_one_process(steps: int, device: torch.device) -> None:
    model = make_classifier(device)
    optimizer = make_optimizer(model)
    for step in range(1, steps + 1):
        optimizer.zero_grad()
        report(step, [backpropagate(model(x), y) for x, y in microbatches(step, device)])
        optimizer.step()


def share_zeros(shape: tuple[int, ...], device: torch.device) -> torch.Tensor:
    """Collective: returns the same memory to both ranks."""
    # The default strategy works only between processes that `multiprocessing` started.
    torch.multiprocessing.set_sharing_strategy("file_system")
    message: list[Any] = [None]
    if dist.get_rank() == 0:
        tensor = torch.zeros(shape, device=device)
        message[0] = bytes(ForkingPickler.dumps(tensor))
    dist.broadcast_object_list(message, src=0)
    return tensor if dist.get_rank() == 0 else pickle.loads(message[0])


class Stage:
    """This rank's half of the model.

    Each microbatch has a slot for its activations and one for their gradients. A rank writes a slot
    again only after a later record of the other rank, which by then has read it.
    """

    def __init__(self, device: torch.device, link: Link) -> None:
        self.device, self.link = device, link
        self.module = make_classifier(device)[dist.get_rank()]
        self.optimizer = make_optimizer(self.module)
        slots = share_zeros((2, MICROBATCHES, MICROBATCH_SIZE, WIDTH), device)
        self.activations, self.gradients = slots[0], slots[1]

    def run_first(self, step: int) -> None:
        outputs = []
        for slot, (points, _) in enumerate(microbatches(step, self.device)):
            outputs.append(self.module(points))
            self.activations[slot].copy_(outputs[slot].detach())
            self.link.record()
        for slot, output in enumerate(outputs):
            self.link.wait()
            output.backward(self.gradients[slot])

    def run_second(self, step: int, die: bool) -> list[torch.Tensor]:
        losses = []
        for slot, (_, labels) in enumerate(microbatches(step, self.device)):
            self.link.wait()
            inputs = self.activations[slot].to(self.device, copy=True).requires_grad_()
            losses.append(backpropagate(self.module(inputs), labels))
            assert inputs.grad is not None
            if die and slot == MICROBATCHES - 1:
                self.die()
            self.gradients[slot].copy_(inputs.grad)
            self.link.record()
        return losses

    def die(self) -> None:
        """Is killed before the last gradient is written: on a GPU, with its record pending."""
        if self.device.type == "cuda":
            torch.cuda.synchronize()
            torch.cuda._sleep(10_000_000_000)  # Some seconds.
            self.link.record()
        if isinstance(self.link, CudaLink):
            self.link.finish_sends()
        os.kill(os.getpid(), signal.SIGKILL)

    def save(self, path: Path, step: int) -> None:
        """Collective. Both stages go in one file, so that they are never of different steps."""
        stages: list[Any] = [None, None]
        dist.all_gather_object(stages, (self.module.state_dict(), self.optimizer.state_dict()))
        if dist.get_rank() == 0:
            partial = path.with_name(path.name + ".partial")
            torch.save({"step": step, "stages": stages}, partial)
            partial.replace(path)

    def load(self, path: Path) -> int:
        checkpoint = torch.load(path, map_location=self.device)
        module, optimizer = checkpoint["stages"][dist.get_rank()]
        self.module.load_state_dict(module)
        self.optimizer.load_state_dict(optimizer)
        say(f"rank {dist.get_rank()} resumes after step {checkpoint['step']}")
        return int(checkpoint["step"])


def train_as_rank(args: argparse.Namespace, device: torch.device, link: Link) -> None:
    stage = Stage(device, link)
    done = stage.load(args.checkpoint) if args.checkpoint and args.checkpoint.exists() else 0
    for step in range(done + 1, args.steps + 1):
        stage.optimizer.zero_grad()
        losses = []
        if dist.get_rank() == 0:
            stage.run_first(step)
        else:
            losses = stage.run_second(step, die=step == args.kill_at and RESTARTS == 0)
        stage.optimizer.step()

        stage.link.check()  # Nothing leaves the process before this.
        if losses:
            report(step, losses)
        if args.checkpoint and (step % CHECKPOINT_INTERVAL == 0 or step == args.steps):
            stage.save(args.checkpoint, step)
    if device.type == "cuda":
        torch.cuda.synchronize()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add_device_argument(parser)
    parser.add_argument("--single", action="store_true", help="train in one process, to compare")
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--checkpoint", type=Path, help="a file to resume from and to save to")
    parser.add_argument("--kill-at", type=int, metavar="STEP", help="kill rank 1, once")
    parser.add_argument("--events", choices=["evring", "cuda"], default="evring")
    args = parser.parse_args()

    device = pick_device(args.device, int(os.environ.get("LOCAL_RANK", "0")))
    if args.single:
        train_in_one_process(args.steps, device)
        return
    if os.environ.get("WORLD_SIZE") != "2":
        parser.error("run this under `torchrun --nproc-per-node 2`, or give --single")
    if args.events == "cuda" and device.type != "cuda":
        parser.error("--events cuda needs a GPU")

    join_process_group("gloo")
    try:
        with open_link(args.events, device) as link:
            train_as_rank(args, device, link)
    except evring.Broken as error:
        raise SystemExit(f"rank {dist.get_rank()} stops: {type(error).__name__}: {error}") from None
    dist.barrier()  # Rank 0 owns the shared tensor, so it leaves last.
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
