"""Lightning trains a small CNN on torchvision's augmentations, with as many workers as the argument says."""

import sys

import lightning
import numpy as np
import torch
from reporting import print_digest
from torchvision.transforms import v2

AUGMENT = v2.Compose(
    [
        v2.RandomResizedCrop(16),
        v2.RandomHorizontalFlip(),
        v2.ColorJitter(0.3, 0.3, 0.3, 0.1),
        v2.RandomRotation(20, v2.InterpolationMode.BILINEAR),
        v2.GaussianBlur(3),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize([0.5] * 3, [0.25] * 3),
        v2.RandomErasing(),
    ]
)


class Images(torch.utils.data.Dataset):
    def __init__(self):
        self.pixels = torch.from_numpy(np.random.randint(0, 256, (48, 3, 29, 37), "uint8"))

    def __len__(self):
        return len(self.pixels)

    def __getitem__(self, index):
        return AUGMENT(self.pixels[index]) + 0.01 * np.random.randn(), index % 4


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        nn = torch.nn
        layers = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Dropout(0.1)]
        self.layers = nn.Sequential(*layers, nn.Linear(8 * 7 * 7, 4))

    def training_step(self, batch, _index):
        return torch.nn.functional.cross_entropy(self.layers(batch[0]), batch[1])

    def configure_optimizers(self):
        optimizer = torch.optim.AdamW(self.parameters())
        return [optimizer], [torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 7)]


if __name__ == "__main__":
    workers = int(sys.argv[1])
    loader = torch.utils.data.DataLoader(Images(), 8, shuffle=True, num_workers=workers, persistent_workers=workers > 1)
    model = Classifier()
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = lightning.Trainer(max_epochs=3, accelerator="cpu", enable_model_summary=False, **quiet)
    trainer.fit(model, loader)
    print_digest(model, steps=trainer.global_step)
