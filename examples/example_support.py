"""What the examples share: flags, texts, the training loop with its checkpoint, and ending without a traceback."""

import argparse
import contextlib
import gzip
import sys
import unicodedata
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TextIO

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

import samebits
from samebits import Tensor
from samebits.distributed import DataParallel, get_rank, get_world_size
from samebits.nn import Module
from samebits.optim import Optimizer
from samebits.optim.lr_scheduler import CosineAnnealingLR, LinearLR, LRScheduler, SequentialLR

LARGEST_COUNT = 2**31 - 1
SAVE_EVERY = 100


def add_count(parser: argparse.ArgumentParser, flag: str, default: int | None, meaning: str, least: int = 1) -> None:
    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= LARGEST_COUNT:
            raise argparse.ArgumentTypeError(f"expected an integer from {least} to {LARGEST_COUNT}, got {text!r}")
        return int(text)

    shown = "" if default is None else f" (default: {default})"
    parser.add_argument(flag, type=parse, default=default, metavar="N", help=meaning + shown)


def add_device_flag(parser: argparse.ArgumentParser) -> None:
    def device(text: str) -> samebits.device:
        try:
            return samebits.device(text)
        except RuntimeError as error:
            raise argparse.ArgumentTypeError(str(error).removeprefix("device: ")) from None

    meaning = "cpu or cuda, which give the same digest (default: %(default)s)"
    parser.add_argument("--device", type=device, default="cpu", help=meaning)


def add_checkpoint_flags(parser: argparse.ArgumentParser) -> None:
    def file(text: str) -> Path:
        if not text or text.endswith("/"):  # Path would drop the slash
            raise argparse.ArgumentTypeError(f"expected a file's name, got {text!r}")
        return Path(text)

    parser.add_argument("--checkpoint", type=file, metavar="FILE", help="save the run here, and resume it if it exists")
    add_count(parser, "--save-every", None, f"steps between checkpoints (default: {SAVE_EVERY})")
    add_count(parser, "--stop-after", None, "stop once the run has done this many of its steps", least=0)


def add_shards_flag(parser: argparse.ArgumentParser) -> None:
    add_count(parser, "--shards", None, "split each batch in N, so that up to N ranks of mpirun give the same bits")


def split_into_shards(model: Module, flags: argparse.Namespace) -> DataParallel | None:
    """Heeds --shards, without which there must be only one rank."""
    if flags.shards is None:
        if get_world_size() > 1:
            raise ValueError(f"{get_world_size()} ranks need --shards N, with N at least that")
        return None
    if flags.shards > flags.batch:
        raise ValueError(f"--shards: expected at most --batch, which is {flags.batch}, got {flags.shards}")
    return DataParallel(model, flags.shards)


def settings_of(flags: argparse.Namespace, *names: str) -> dict[str, object]:
    return {f"--{name.replace('_', '-')}": getattr(flags, name) for name in names}


def read_unzipped(path: Path) -> bytes:
    """A file's contents, whether it is gzipped or not."""
    contents = path.read_bytes()
    try:
        return gzip.decompress(contents) if contents.startswith(b"\x1f\x8b") else contents
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path}: the compressed data is damaged or cut short: {error}") from None


def draw_passages(tokens: Tensor, count: int, context: int) -> tuple[Tensor, Tensor]:
    """Random passages, and for each of their tokens the one that follows."""
    passages = tokens[samebits.randint(0, len(tokens) - context, (count, 1)) + samebits.arange(context + 1)].long()
    return passages[:, :-1], passages[:, 1:]


def warm_up_then_cosine(optimizer: Optimizer, steps: int) -> LRScheduler:
    """Raises the rate for the first tenth of the steps, then lowers it to zero."""
    warm_up = steps // 10
    stages = [LinearLR(optimizer, 0.1, 1.0, warm_up), CosineAnnealingLR(optimizer, steps - warm_up)]
    return SequentialLR(optimizer, stages, milestones=[warm_up])


def say(text: str, file: TextIO | None = None) -> None:
    """Of several ranks, only the first prints."""
    if get_rank() == 0:
        print(text, file=file)


@contextlib.contextmanager
def progress_bar(done: int, steps: int) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with each step's loss. Shows nothing unless there is a terminal."""
    console = Console(stderr=True)
    loss_column = TextColumn("loss {task.fields[loss]:.3f}")
    columns = (
        "training",
        BarColumn(),
        MofNCompleteColumn(),
        loss_column,
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    is_shown = console.is_terminal and get_rank() == 0
    with Progress(*columns, console=console, disable=not is_shown, refresh_per_second=4) as progress:
        task = progress.add_task("training", total=steps, completed=done, loss=float("nan"))
        yield lambda loss: progress.update(task, advance=1, loss=loss)


def run_steps(
    take_step: Callable[[], float],
    flags: argparse.Namespace,
    parts: Mapping[str, object],
    settings: Mapping[str, object],
) -> float | None:
    """Trains for --steps, heeding the checkpoint flags. Returns the last loss, or None if the run stopped early.

    `parts` are the objects that a step changes, and `settings` is all else that decides the result.
    """
    path, step, loss = flags.checkpoint, 0, float("nan")
    if path is None and flags.save_every is not None:
        raise ValueError("--save-every needs --checkpoint FILE")

    def save() -> None:
        if path is not None:
            samebits.save_checkpoint(parts, path, {"step": step, "loss": loss}, settings)

    if path is not None and path.exists():
        saved = samebits.load_checkpoint(parts, path, settings)
        step, loss = saved["step"], saved["loss"]
        say(f"resuming after step {step} from {path}", file=sys.stderr)
    else:
        save()  # a path that cannot be written should fail now, not after an hour
    last = flags.steps if flags.stop_after is None else min(flags.steps, flags.stop_after)
    with progress_bar(step, flags.steps) as show:
        while step < last:
            loss = take_step()
            step += 1
            if step == last or step % (flags.save_every or SAVE_EVERY) == 0:
                save()
            show(loss)
    if step < flags.steps:
        say(f"stopped after step {step} of {flags.steps}")
        return None
    return loss


def printable(text: str) -> str:
    """A model may write any character, and a terminal would obey the control characters."""
    text = "".join("?" if unicodedata.category(c) == "Cc" and c not in "\n\t" else c for c in text)
    return text.encode(sys.stdout.encoding, errors="replace").decode(sys.stdout.encoding)


def run(main: Callable[[], None]) -> None:
    try:
        main()
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except (ValueError, IndexError, RuntimeError, MemoryError) as error:
        sys.exit(f"error: {error}")
