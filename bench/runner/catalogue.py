"""Every row and its targets, in the order in which they run.

Work that is too short for the clock is timed in bursts, so there p50 and p99 are of the bursts'
means. With fewer than 100 samples, p99 is the worst one. Each job's file in ../jobs or ../python
says how it is timed. One sample is:

- Queries, stream waits, record calls: the mean of 10,000 queries or about 100 calls on an idle
  stream. Queries and waits are of another process's record.
- Create, export, open and close, and an event per message: both processes' time in their calls for
  100 events, without carrying the handles across. ROCm's algorithm registers each event with the
  GPU, while evring does that only on a stream's first use.
- Hops: the mean of 200, or of 64 with kernels. Host to host: one way, the mean of 8 round trips.
- Lateness: one wait. Steady waits vary by 2% either way, and those of 100 µs and 1 s by a tenth.
- Other nodes: a hop is half a round trip, and a death counts until the last node's waiter has it.
  The CPU leaves out the relays'.
- 1,000,000 live: the mean over the same 1,000 events, scattered among the million, against a second
  daemon that has only 1,000. "Any of the million" are new ones each time, and miss every cache.
- Rows with "a tenth": the mean for one item, beside the same with a tenth of each number.
"""

from .model import Row, Target

GPU = "a GPU"

# Contestants, as the jobs name them.
CUDA = "CUDA IPC event"
POLLED_CUDA = "CUDA IPC event, polled"
BARE_STREAM = "bare stream operation"
BARE_FUTEX = "bare futex"
PYTORCH = "torch.cuda.Event"
QUEUE = "torch.multiprocessing.Queue"
FEW_EVENTS = "evring, 1,000 live"
UNSHARED = "evring, not shared"
A_TENTH = "evring, a tenth"


def faster(times: float, peer: str) -> Target:
    return Target(1 / times, peer)


def within(times: float, peer: str) -> Target:
    return Target(times, peer)


def lateness(name: str, wait: str, limit_us: float, cpu_percent: float | None = None) -> Row:
    cpu = [Target(cpu_percent, figure="cpu_percent")] if cpu_percent else []
    return Row(name, f"Lateness of {wait}", (Target(limit_us), *cpu))


def by_way(job: str, way: str, title: str, *, has_cpu: bool = True) -> tuple[Row, Row]:
    return (
        lateness(f"{job}:{way}-steady", f"{title}, steady 10 ms", 15, 10 if has_cpu else None),
        lateness(f"{job}:{way}-irregular", f"{title}, 5 to 20 ms", 40, 12 if has_cpu else None),
    )


def among_a_million(name: str, work: str) -> Row:
    return Row(name, f"{work}, 1,000,000 live", (within(2, FEW_EVENTS),), baseline=FEW_EVENTS)


def growth(name: str, title: str) -> Row:
    return Row(f"growth/{name}", title, (within(2, A_TENTH),), baseline=A_TENTH)


def across_nodes(nodes: int, limit_us: float) -> Row:
    title = f"SIGKILL until a waiter on each other node has the culprit, of {nodes}"
    return Row(f"hosts/kill:{nodes}", title, (Target(limit_us, figure="p99"),))


def by_copy(job: str, where: str, size: str) -> Row:
    title = f"A {where} tensor of {size} there and an answer back, put and get"
    return Row(f"channel/{job}:put-{size.replace(' ', '')}", title, (faster(10, QUEUE),))


def in_place(size: str) -> Row:
    return Row(
        f"channel/gpu:write-{size.replace(' ', '')}",
        f"A GPU tensor of {size} there and an answer back, write and read",
        (faster(20, QUEUE), within(1.25, "bare shared buffer")),
    )


PER_MESSAGE = (faster(6, PYTORCH),)
RELEASED = (Target(5000, figure="p99"),)
NO_COLLAPSE = (within(2, BARE_FUTEX),)

ROWS = (
    in_place("4 KiB"),
    in_place("1 MiB"),
    by_copy("gpu", "GPU", "4 KiB"),
    by_copy("gpu", "GPU", "1 MiB"),
    by_copy("cpu", "CPU", "4 KiB"),
    by_copy("cpu", "CPU", "1 MiB"),
    Row(
        "channel/slots",
        "A host slot there and an answer back, from Python",
        (within(1, "iceoryx2, polled"),),
    ),
    Row(
        "channel/batches",
        "A batch of 16 MiB from 4 CPU workers into GPU memory",
        (faster(3, "DataLoader"),),
    ),
    Row(
        "channel/weights:update",
        "1 GiB of weights, until 3 readers have them",
        (within(1.2, "bare device copies"),),
    ),
    Row(
        "channel/weights:stall",
        "The trainer's stall in that update",
        (faster(5, "queue and device synchronize"),),
    ),
    Row("hosts/hop", "A host record until a waiter on another node runs", (within(1, "Gloo"),)),
    Row("hosts/rate:mirrored", "A record mirrored, of 4 on each of 1,000 events", (Target(2),)),
    Row("hosts/rate:sustained", "The same, of 100 on each", (Target(2),)),
    Row(
        "hosts/rate:call",
        "A host record on a shared event",
        (within(1.5, UNSHARED),),
        baseline=UNSHARED,
    ),
    across_nodes(2, 5e3),
    across_nodes(32, 50e3),
    Row("hosts/idle:cpu", "CPU of an idle relay", (Target(0.5),), "percent"),
    Row("hosts/idle:memory", "Its resident memory", (Target(40e6),), "bytes"),
    Row("gpu/query-completed", "A query, record completed", (faster(10, CUDA),)),
    Row("gpu/query-pending", "A query, record pending", (faster(10, CUDA),)),
    Row("gpu/wait-completed", "A stream wait call, record completed", (faster(15, CUDA),)),
    Row("gpu/wait-pending", "A stream wait call, record pending", (within(1.1, BARE_STREAM),)),
    Row("gpu/lifecycle", "Create, export, open and both closes", (faster(3, CUDA),)),
    Row("gpu/record-call", "A record call", (within(1.1, BARE_STREAM),)),
    Row("gpu/record-sustained", "Records sustained on one stream, each", (faster(1.25, CUDA),)),
    Row("gpu/record-eight", "Recording 8 events at once", (faster(4, CUDA),)),
    Row(
        "gpu/wake-spinning",
        "GPU record to a spinning host's answer",
        (faster(1.15, CUDA), faster(1.15, POLLED_CUDA)),
    ),
    Row("gpu/hop-empty", "Stream to stream, a hop with no kernel", (faster(18, CUDA),)),
    Row("gpu/hop-kernel", "Stream to stream, a hop with a kernel"),
    lateness("gpu/steady:100us", "a 100 µs host wait for a GPU", 15),
    lateness("gpu/steady:10ms", "a steady 10 ms host wait for a GPU", 15, 10),
    lateness("gpu/steady:100ms", "a steady 100 ms host wait for a GPU", 15, 10),
    lateness("gpu/steady:change", "the first wait that breaks a 10 ms rhythm", 40, 12),
    lateness("gpu/irregular:1ms", "a host wait of 0.5 to 2 ms", 40, 12),
    lateness("gpu/irregular:10ms", "a host wait of 5 to 20 ms", 40, 12),
    lateness("gpu/irregular:100ms", "a host wait of 50 to 200 ms", 150, 6),
    lateness("gpu/long-wait", "a 1 s host wait", 600, 2),
    *by_way("python/wakes", "synchronize", "Python's synchronize"),
    *by_way("python/wakes", "any", "wait_any"),
    *by_way("python/wakes", "await", "await"),
    *by_way("python/wakes", "callback", "a Python callback"),
    *by_way("python/wakes", "channel", "a channel's read"),
    *by_way("hosts/wakes", "relay", "a wait on another node", has_cpu=False),
    Row(
        "python/step",
        "A training step that ends in a host wait",
        (within(1.003, PYTORCH), Target(0.1, PYTORCH, "cpu_percent")),
    ),
    Row(
        "host/default",
        "Host to host, default policy",
        (within(1.5, "bare spin"), faster(20, "Boost.Interprocess"), faster(20, "eventfd")),
    ),
    Row("host/blocking", "Host to host, blocking policy", (within(1.1, BARE_FUTEX),)),
    Row(
        "python/host",
        "Host to host, all from Python",
        (within(1, "iceoryx2"), within(1, "iceoryx2, polled")),
    ),
    Row("python/torch:record", "Python record(), current stream", (faster(5, PYTORCH),)),
    Row("python/torch:wait-completed", "Python wait(), record completed", (faster(5, PYTORCH),)),
    Row("python/torch:wait-pending", "Python wait(), record pending", (faster(5, PYTORCH),)),
    Row("python/torch:message-completed", "Python, an event per message, completed", PER_MESSAGE),
    Row("python/torch:message-pending", "Python, an event per message, pending", PER_MESSAGE),
    Row(
        "python/lockstep",
        "A step of the lock-step example",
        (faster(1.35, "pipes"), within(1.05, "spinning flags")),
    ),
    Row("scale/million:bytes", "Memory of each of 1,000,000 events", (Target(1536),), "bytes"),
    among_a_million("scale/million:query", "A query"),
    among_a_million("scale/million:wait", "A host wait, record completed"),
    among_a_million("scale/million:record", "A host record"),
    among_a_million("scale/million:export", "Export"),
    among_a_million("scale/million:open", "Open and close in another process"),
    among_a_million("scale/million:create", "Create and close"),
    among_a_million("gpu/million:record", "A stream record"),
    among_a_million("gpu/million:wait", "A stream wait, record completed"),
    Row("scale/clients", "A hop in a ring of 256 processes", NO_COLLAPSE),
    Row("scale/waiters", "Waking 64 processes with one record", NO_COLLAPSE),
    Row("scale/outnumbered", "Host to host, 4 processes to a CPU", NO_COLLAPSE),
    Row("scale/daemon:list", "The first page of 100,000 events", (Target(50e3),)),
    Row("scale/daemon:idle-cpu", "CPU of the idle daemon with them", (Target(0.5),), "percent"),
    Row("scale/daemon:memory", "Its memory beside the arena", (Target(30e6),), "bytes"),
    Row(
        "scale/daemon:restart",
        "From its SIGKILL until a new process has opened one",
        (Target(1e6, figure="p99"),),
    ),
    growth("awaits", "An await, 25,000 pending"),
    growth("callbacks", "A callback, 25,000 pending"),
    growth("exits", "The daemon's CPU for an exit, of 300 after 240,000 events"),
    growth("groups", "Creating and breaking a group of 4, among 250,000 events"),
    growth("sleepers", "Waking a sleeper on a name, of 300"),
    Row("host/kill", "SIGKILL with a promise, until a host waiter has its error", RELEASED),
    Row("gpu/kill-promise", "SIGKILL with a promise, until a waiting stream runs on", RELEASED),
    Row("gpu/kill-record", "SIGKILL with a GPU record, until a waiting stream runs on", RELEASED),
)

# Each one's file in bench/python/ with its arguments, and what it needs: packages, and perhaps a GPU.
# evring-bench has all other jobs.
PYTHON_JOBS = {
    "channel/gpu": ("tensors.py cuda", ("evring", "torch", GPU)),
    "channel/cpu": ("tensors.py cpu", ("evring", "torch")),
    "channel/slots": ("slots.py", ("evring", "iceoryx2")),
    "channel/batches": ("batches.py", ("evring", "torch", GPU)),
    "channel/weights": ("weights.py", ("evring", "torch", GPU)),
    "hosts/hop": ("remote_records.py hop", ("evring", "torch")),
    "hosts/rate": ("remote_records.py rate", ("evring", "torch")),
    "hosts/kill": ("relays.py kill", ("evring",)),
    "hosts/idle": ("relays.py idle", ("evring",)),
    "hosts/wakes": ("wakes.py remote", ("evring", "torch", GPU)),
    "python/wakes": ("wakes.py local", ("evring", "torch", GPU)),
    "python/step": ("step.py", ("evring", "torch", GPU)),
    "python/host": ("host.py", ("evring", "iceoryx2")),
    "python/torch": ("torch_events.py", ("evring", "torch", GPU)),
    "python/lockstep": ("lockstep.py", ("evring", "torch", GPU)),
}
