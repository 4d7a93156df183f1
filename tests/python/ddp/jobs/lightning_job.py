"""Lightning trains on two ranks, which it starts itself unless a launcher has."""

import lightning
import torch


class Regression(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(6, 20), torch.nn.Dropout(0.1), torch.nn.Linear(20, 1))

    def training_step(self, batch, _index):
        loss = (self.layers(batch) - batch[:, :1]).square().mean()
        self.log("loss", loss, sync_dist=True, logger=False)
        return loss

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


lightning.seed_everything(0)
quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "enable_model_summary": False}
trainer = lightning.Trainer(max_epochs=2, accelerator="cpu", devices=2, strategy="ddp", gradient_clip_val=1, **quiet)
trainer.fit(Regression(), torch.utils.data.DataLoader(torch.randn(32, 6), 4, shuffle=True))
