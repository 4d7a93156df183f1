"""Starts ranks on this machine through PyTorch's launcher. As a module it takes their number and their command."""

import argparse
import importlib.util
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence

from samebits import _core
from samebits._tooling import _lifetime
from samebits._tooling._errors import CommandError
from samebits._tooling._script import Script

_LOOPBACK = "127.0.0.1"
_MOST_RANKS = 1024
_TORCHRUN = ("torchrun", "torch.distributed.run")
_OTHER_LAUNCHERS = ("torch.distributed.launch", "accelerate", "accelerate-launch", "accelerate.commands.launch")


def _count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= _MOST_RANKS):
        raise argparse.ArgumentTypeError(f"expected a number from 1 to {_MOST_RANKS}, got {text!r}")
    return int(text)


def add_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ranks", metavar="N", type=_count, help="start N ranks of a torch.distributed script on this machine"
    )


def is_launcher(target: str) -> bool:
    """Whether a script or module of this name starts ranks."""
    return os.path.basename(target) in _TORCHRUN + _OTHER_LAUNCHERS


def is_one_of_several() -> bool:
    """Whether a launcher has started this process along with others."""
    try:
        return _core._launch()[1] > 1
    except ValueError:  # the launcher does not say how many
        return True


def check_can_launch(script: Script) -> None:
    """For `--ranks`."""
    if is_launcher(script.target):
        raise CommandError(f"--ranks takes the place of {os.path.basename(script.target)}; give it the script itself")
    if is_one_of_several():
        raise CommandError("a launcher has already started this process as a rank; leave out either that or --ranks")
    if importlib.util.find_spec("torch") is None:
        raise CommandError("--ranks needs PyTorch, which is not installed in this environment")


def check_is_no_launcher(script: Script) -> None:
    """For the debugger, which would record the launcher and not its ranks."""
    if is_launcher(script.target):
        raise CommandError(
            f"{os.path.basename(script.target)} only starts other processes, which would not be recorded; "
            "give --ranks N and the script itself, or have the launcher start `-m samebits record`"
        )


def script_of_torchrun(script: Script) -> Script | None:
    """What each rank runs, if `script` is torchrun and `--ranks` would run the same."""
    if os.path.basename(script.target) not in _TORCHRUN:
        return None
    from torch.distributed.run import parse_args

    options = parse_args(list(script.arguments))
    if options.no_python or options.run_path:
        return None
    return Script.from_words(["-m" if options.module else "--", options.training_script, *options.training_script_args])


def python() -> list[str]:
    """This interpreter with the user's flags. A -P flag is there for the command's own sake."""
    flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]  # as multiprocessing does
    return [sys.executable, "-u", *(flag for flag in flags if flag != "-P")]


def launch(ranks: int, command: Sequence[str]) -> int:
    """Returns the status to exit with, which is -SIGINT after Ctrl-C. If one rank fails, the others are stopped."""
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, _core.get_num_threads() // ranks)))
    from torch.distributed import TCPStore
    from torch.distributed.elastic.multiprocessing import DefaultLogsSpecs, SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
    from torch.distributed.launcher import LaunchConfig, elastic_launch

    # The launcher's own store would listen on every interface. It shares this one, which is there first.
    listener = socket.create_server((_LOOPBACK, 0), backlog=_MOST_RANKS)
    port = listener.getsockname()[1]
    _store = TCPStore(
        _LOOPBACK, port, is_master=True, wait_for_workers=False, multi_tenant=True, master_listen_fd=listener.detach()
    )
    with tempfile.TemporaryDirectory(prefix="samebits-") as folder, _lifetime.sessions_ending_with_this_process():
        config = LaunchConfig(
            min_nodes=1,
            max_nodes=1,
            nproc_per_node=ranks,
            run_id="samebits",
            rdzv_backend="static",
            rdzv_endpoint=f"{_LOOPBACK}:{port}",
            rdzv_configs={"rank": 0},
            local_addr=_LOOPBACK,
            max_restarts=0,
            logs_specs=DefaultLogsSpecs(log_dir=folder),
        )
        try:  # it reads each argument as a template
            elastic_launch(config, command[0])(*(word.replace("$", "$$") for word in command[1:]))
        except SignalException as request:
            return -signal.SIGINT if request.sigval == signal.SIGINT else 128 + int(request.sigval)
        except ChildFailedError as error:
            return _report({rank: failure.exitcode for rank, failure in sorted(error.failures.items())})
    return 0


def _report(statuses: dict[int, int]) -> int:
    """Names the ranks that failed, but not those that the launcher then stopped. A killed one sets the status."""
    own = {rank: status for rank, status in statuses.items() if status != -signal.SIGTERM} or statuses
    for rank, status in own.items():
        ending = f"was killed by signal {-status}" if status < 0 else f"failed with exit status {status}"
        print(f"samebits: rank {rank} {ending}", file=sys.stderr, flush=True)
    status = min(own.values())
    return status if status > 0 else 128 - status


if __name__ == "__main__":
    _lifetime.end_with_parent(os.getppid())  # the debugger, without which nothing reads the ranks' traces
    sys.exit(launch(int(sys.argv[1]), sys.argv[2:]))
