"""Trains a small CNN on Fashion-MNIST. train_fashion.cpp is its twin: the same flags give the same digest."""

import argparse
import itertools
from pathlib import Path

import samebits
import samebits.nn.functional as F
from example_support import (
    add_checkpoint_flags,
    add_count,
    add_device_flag,
    add_shards_flag,
    run,
    run_steps,
    settings_of,
    split_into_shards,
    warm_up_then_cosine,
)
from samebits import Tensor, nn
from samebits.distributed import get_rank
from samebits.utils.data import DataLoader, TensorDataset, read_idx

CLASSES = 10


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        metavar="DIR",
        help="folder of the four IDX files (default: %(default)s)",
    )
    add_count(parser, "--steps", 1000, "optimizer steps")
    add_count(parser, "--batch", 128, "images in a step")
    add_count(parser, "--width", 32, "channels of the first convolution")
    add_count(parser, "--test-images", 10000, "most images to test on")
    add_count(parser, "--seed", 0, "seed of the weights, the order and the dropout", least=0)
    add_shards_flag(parser)
    add_device_flag(parser)
    add_checkpoint_flags(parser)
    return parser.parse_args()


def read_part(folder: Path, name: str) -> Tensor:
    for path in (folder / f"{name}.gz", folder / name):
        if path.exists():
            return read_idx(path)
    raise ValueError(f"found no {name} in {folder}; install Debian's dataset-fashion-mnist, or pass --data DIR")


def read_split(folder: Path, split: str, most: int | None = None) -> TensorDataset:
    images = read_part(folder, f"{split}-images-idx3-ubyte")
    labels = read_part(folder, f"{split}-labels-idx1-ubyte")
    if labels.dim() != 1 or labels.numel() == 0 or images.shape != (labels.numel(), 28, 28):
        shapes = f"{list(images.shape)} and {list(labels.shape)}"
        raise ValueError(f"expected 28 x 28 images with one label each in {folder}, got shapes {shapes}")
    if labels.is_floating_point() or not 0 <= int(labels.min()) <= int(labels.max()) < CLASSES:
        found = f"{labels.min().item()} to {labels.max().item()}"
        raise ValueError(f"expected integers from 0 to {CLASSES - 1} as the {split} labels in {folder}, got {found}")
    return TensorDataset(images.unsqueeze(1)[:most], labels[:most].long())


def make_model(width: int) -> nn.Module:
    def stage(inputs: int, outputs: int) -> nn.Module:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.MaxPool2d(2), nn.ReLU())

    return nn.Sequential(
        stage(1, width),
        stage(width, 2 * width),
        nn.Flatten(),
        nn.Linear(2 * width * 7 * 7, 4 * width),
        nn.ReLU(),
        nn.Dropout(0.1),
        nn.Linear(4 * width, CLASSES),
    )


def scaled(pixels: Tensor) -> Tensor:
    return pixels.float() / 255


def train(model: nn.Module, data: TensorDataset, flags: argparse.Namespace) -> bool:
    """Returns whether the run came to its end."""
    loader = DataLoader(data, batch_size=min(flags.batch, len(data)), shuffle=True, drop_last=True)
    optimizer = samebits.optim.AdamW(model.parameters(), lr=3e-3, weight_decay=0.05)
    scheduler = warm_up_then_cosine(optimizer, flags.steps)
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    parts: dict[str, object] = {"model": model, "optimizer": optimizer, "schedule": scheduler, "loader": loader}
    if parallel := split_into_shards(model, flags):
        parts["shards"] = parallel

    def loss_of(images: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(model(scaled(images)), labels)

    def take_step() -> float:
        images, labels = (part.to(flags.device) for part in next(batches))
        optimizer.zero_grad()
        if parallel is None:
            loss = loss_of(images, labels)
            loss.backward()
        else:
            loss = parallel.backward(lambda shard: loss_of(parallel.part(images, shard), parallel.part(labels, shard)))
        optimizer.step()
        scheduler.step()
        return loss.item()

    settings = settings_of(flags, "steps", "batch", "width", "seed")
    settings["the digest of --data"] = samebits.digest(data.tensors)
    loss = run_steps(take_step, flags, parts, settings)
    if parallel is not None:
        parallel.check()
    return loss is not None


@samebits.no_grad()
def count_correct(model: nn.Module, data: TensorDataset, device: samebits.device) -> int:
    model.eval()
    batches = ((images.to(device), labels.to(device)) for images, labels in DataLoader(data, 250))
    return sum(int((model(scaled(images)).argmax(1) == labels).sum()) for images, labels in batches)


def main() -> None:
    flags = parse_flags()
    training_data = read_split(flags.data, "train")
    test_data = read_split(flags.data, "t10k", flags.test_images)
    samebits.manual_seed(flags.seed)
    model = make_model(flags.width).to(flags.device)
    is_finished = train(model, training_data, flags)
    if get_rank() != 0:
        return
    if is_finished:
        percent = 100 * count_correct(model, test_data, flags.device) / len(test_data)
        print(f"test accuracy: {percent:.2f}% of {len(test_data)} images")
    print(f"digest: {samebits.digest(model)}")


if __name__ == "__main__":
    run(main)
