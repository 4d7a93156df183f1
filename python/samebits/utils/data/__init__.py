"""Data sets, samplers, and a loader that shuffles reproducibly and can resume mid-epoch."""

from samebits.utils.data.dataloader import DataLoader, default_collate
from samebits.utils.data.dataset import Dataset, Subset, TensorDataset, random_split, read_idx
from samebits.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
)

__all__ = [
    "BatchSampler",
    "DataLoader",
    "Dataset",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "Subset",
    "SubsetRandomSampler",
    "TensorDataset",
    "WeightedRandomSampler",
    "default_collate",
    "random_split",
    "read_idx",
]
