"""The back end alone, on a GPU's streams, called as LMCache calls it."""

import multiprocessing
import os
import signal

import evring
import pytest
import torch
from evring.lmcache import EventBackend

BACKEND, DEVICE = EventBackend(), torch.device("cuda", 0)


def engine(kv, pipe):
    stream = torch.cuda.current_stream()
    kv.fill_(0)  # Loads the kernel.
    for value, cycles in (1, 10**8), (2, 10**12):
        torch.cuda._sleep(cycles)
        kv.fill_(value)
        event = BACKEND.create_event(DEVICE)
        BACKEND.record_event(event, stream)
        pipe.send(BACKEND.export_event(event, DEVICE))
        del event
        pipe.recv()


def main():
    kv, stream = torch.zeros(1024, device=DEVICE), torch.cuda.Stream()
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    process = spawn.Process(target=engine, args=(kv, theirs), daemon=True)
    process.start()
    theirs.close()

    with torch.cuda.stream(stream):
        BACKEND.wait_event(BACKEND.import_event(ours.recv(), DEVICE), stream)
        assert kv.sum().item() == 1024
        ours.send(None)

        pending = BACKEND.import_event(ours.recv(), DEVICE)
        assert not BACKEND.query_event(pending)
        os.kill(process.pid, signal.SIGKILL)
        with pytest.raises(evring.ProducerLost):
            BACKEND.wait_event(pending, stream)
        process.join()
        assert kv.sum().item() == 1024


if __name__ == "__main__":
    main()
