"""What the examples share: counts as flags, the schedule, the progress bar, and ending without a traceback."""

import argparse
import sys
from collections.abc import Callable, Iterable

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from samebits.optim import Optimizer
from samebits.optim.lr_scheduler import CosineAnnealingLR, LinearLR, LRScheduler, SequentialLR

LARGEST_COUNT = 2**31 - 1


def add_count(parser: argparse.ArgumentParser, flag: str, default: int, meaning: str, least: int = 1) -> None:
    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= LARGEST_COUNT:
            raise argparse.ArgumentTypeError(f"expected an integer from {least} to {LARGEST_COUNT}, got {text!r}")
        return int(text)

    parser.add_argument(flag, type=parse, default=default, metavar="N", help=f"{meaning} (default: {default})")


def warm_up_then_cosine(optimizer: Optimizer, steps: int) -> LRScheduler:
    """Raises the rate for the first tenth of the steps, then lowers it to zero."""
    warm_up = steps // 10
    stages = [LinearLR(optimizer, 0.1, 1.0, warm_up), CosineAnnealingLR(optimizer, steps - warm_up)]
    return SequentialLR(optimizer, stages, milestones=[warm_up])


def show_progress(losses: Iterable[float], steps: int) -> float:
    """Runs a training loop that yields each step's loss, with a bar if there is a terminal. Returns the last loss."""
    console = Console(stderr=True)
    loss_column = TextColumn("loss {task.fields[loss]:.3f}")
    columns = (
        "training",
        BarColumn(),
        MofNCompleteColumn(),
        loss_column,
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    with Progress(*columns, console=console, disable=not console.is_terminal, refresh_per_second=4) as progress:
        task = progress.add_task("training", total=steps, loss=float("nan"))
        for loss in losses:
            progress.update(task, advance=1, loss=loss)
    return loss


def run(main: Callable[[], None]) -> None:
    try:
        main()
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
    except (OSError, ValueError, IndexError, RuntimeError, MemoryError) as error:
        sys.exit(f"error: {error}")
