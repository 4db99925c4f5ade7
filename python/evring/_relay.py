"""A job's relay, as the rank that starts it sees it. relay/job_pipe.hpp has the commands."""

import contextlib
import subprocess
import threading
from collections.abc import Iterable
from pathlib import Path

import evring

_COMMAND = [str(Path(evring.__path__[0], "bin", "evring")), "relay"]


def new_credentials() -> str:
    made = subprocess.run([*_COMMAND, "--new-credentials"], capture_output=True, check=False)
    if made.returncode != 0:
        raise evring.Unavailable(f"cannot make the job's credentials: {made.stderr.decode()}")
    return made.stdout.decode()


class Relay:
    """It ends by itself, once the events that it shares and mirrors are no longer in use."""

    def __init__(self, credentials: str, silence_limit: float) -> None:
        # In a session of its own, it survives whatever ends this rank, and can tell the others.
        process = subprocess.Popen(
            [*_COMMAND, "--driven", "--silence-limit", str(silence_limit)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            text=True,
        )
        threading.Thread(target=process.wait, name="evring-relay", daemon=True).start()
        assert process.stdin and process.stdout
        self._commands, self._answers = process.stdin, process.stdout
        (self.address,) = self._ask(credentials)

    def follow(self, addresses: Iterable[str]) -> None:
        self._ask("peers", *addresses)

    def share(self, handles: Iterable[bytes]) -> None:
        self._ask("share", *map(evring.handle_to_text, handles))

    def mirror(self, handles: dict[int, bytes]) -> dict[int, bytes]:
        """Waits for the stand-ins of other nodes' events. It holds them until `release()`."""
        mirrors = self._ask("mirror", *map(evring.handle_to_text, handles.values()))
        return dict(zip(handles, map(evring.handle_from_text, mirrors), strict=True))

    def release(self) -> None:
        with contextlib.suppress(evring.Unavailable):  # It has ended, and holds nothing.
            self._ask("release")

    def hang_up(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._commands.close()
        self._answers.close()

    def _ask(self, *words: str) -> list[str]:
        with contextlib.suppress(BrokenPipeError):
            print(*words, file=self._commands, flush=True)
        verdict, _, rest = self._answers.readline().strip().partition(" ")
        if verdict != "ok":
            raise evring.Unavailable(f"the job's relay: {rest or 'it has ended'}")
        return rest.split()
