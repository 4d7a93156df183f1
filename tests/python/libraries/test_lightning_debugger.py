"""The debugger on Lightning, which runs each forward and backward pass inside the optimizer's step."""

import pytest

from commands import Folder

pytestmark = pytest.mark.libraries

UNSEEDED_JITTER = """
    import lightning, numpy as np, torch

    class Jittered(torch.utils.data.Dataset):
        def __len__(self):
            return 12

        def __getitem__(self, index):
            return np.random.default_rng().normal(index, 0.1, 5).astype("float32"), index % 2

    class Classifier(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.Sequential(torch.nn.Linear(5, 6), torch.nn.BatchNorm1d(6), torch.nn.Linear(6, 2))

        def training_step(self, batch, index):
            return torch.nn.functional.cross_entropy(self.layers(batch[0]), batch[1])

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    if __name__ == "__main__":
        lightning.seed_everything(0, workers=True)
        loader = torch.utils.data.DataLoader(Jittered(), batch_size=4, shuffle=True, num_workers=1)
        lightning.Trainer(max_epochs=1, accelerator="cpu", barebones=True).fit(Classifier(), loader)
    """


def test_check_blames_the_data_for_a_data_sets_unseeded_noise(tmp_path):
    folder = Folder(tmp_path)
    script = folder.write("job.py", UNSEEDED_JITTER)
    repeat = folder.json("check", "--only", "repeat", script, status=1)["variations"][0]
    origin = repeat["origin"]
    assert (repeat["kind"], origin["step"], origin["cause"]) == ("repeat", 0, "other input data")
    assert (origin["a"]["kind"], origin["a"]["line"]) == ("batch", folder.line_of(script, ".fit("))
