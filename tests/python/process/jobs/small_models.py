"""Trains a small `transformer`, or a `cnn` on augmented images, for a few steps. The script sets no seed."""

import sys

import numpy as np
import torch
from reporting import print_digest
from torch import nn


def transformer():
    layer = nn.TransformerEncoderLayer(32, 4, 64, activation="gelu", batch_first=True)
    model = nn.Sequential(nn.Embedding(50, 32), nn.TransformerEncoder(layer, 2), nn.Flatten(), nn.Linear(12 * 32, 4))
    tokens = torch.from_numpy(np.random.randint(0, 50, (16, 12)))
    return model, [(row, i % 4) for i, row in enumerate(tokens)]


def cnn():
    from torchvision.transforms import v2

    augment = v2.Compose([v2.RandomResizedCrop(16), v2.ColorJitter(0.3, 0.3), v2.ToDtype(torch.float32, scale=True)])
    pixels = torch.from_numpy(np.random.randint(0, 256, (16, 3, 29, 37), "uint8"))

    class Images(torch.utils.data.Dataset):
        def __len__(self):
            return len(pixels)

        def __getitem__(self, index):
            return augment(pixels[index]), index % 4

    layers = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(8 * 7 * 7, 4)]
    return nn.Sequential(*layers), Images()


model, data = {"transformer": transformer, "cnn": cnn}[sys.argv[1]]()
optimizer = torch.optim.AdamW(model.parameters())
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 11)
for _ in range(2):
    for x, y in torch.utils.data.DataLoader(data, 4, shuffle=True):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), y).backward()
        optimizer.step()
        schedule.step()
print_digest(model)
