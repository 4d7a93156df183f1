"""The weights and inputs that a reference script hands to its port."""

import torch
from safetensors.torch import save_file

EMBEDDINGS = ("wte.weight", "wpe.weight", "_embeddings.weight", "position_embeddings", "cls_token")


@torch.no_grad()
def randomise(model):
    """Makes every tensor matter. A new model's zero biases, unit gains and small matrices would hide most slips."""
    for name, tensor in model.state_dict().items():
        if not tensor.is_floating_point():
            continue
        if name.endswith(EMBEDDINGS):
            tensor.normal_(0, 0.05)  # as small as trained ones, so that the next norm's eps counts
        elif tensor.dim() > 1:
            tensor.normal_(0, 1.2 * tensor[0].numel() ** -0.5)
        elif name.endswith(("running_var", "weight")):
            tensor.uniform_(0.5, 1.5)
        else:
            tensor.normal_(0, 0.2)


def save(path, model, inputs, **settings):
    """The inputs get the prefix `input.`, and the settings become the file's metadata."""
    tensors = dict(model.named_parameters()) | dict(model.named_buffers())  # tied weights appear once
    tensors |= {f"input.{name}": tensor for name, tensor in inputs.items()}
    metadata = {name: str(value) for name, value in settings.items()}
    save_file({name: tensor.detach() for name, tensor in tensors.items()}, path, metadata)
