"""GPT-2 in Hugging Face's layout: config.json, model.safetensors and tokenizer.json, in a folder or on the hub."""

import dataclasses
import json
import re
import typing
from pathlib import Path

from tokenizers import ByteLevelBPETokenizer, Tokenizer

import samebits
from gpt2 import ACTIVATIONS, Config, Gpt2

CONFIG, WEIGHTS, TOKENIZER = "config.json", "model.safetensors", "tokenizer.json"
# Older files hold each layer's causal mask, which is no weight.
STORED_MASK = re.compile(r"h\.\d+\.attn\.(masked_)?bias")


def find_folder(name: str) -> Path:
    """A folder as it is, or else the hub's model of that name, which is downloaded once."""
    if Path(name).is_dir():
        return Path(name)
    if Path(name).exists() or not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name, re.ASCII):
        raise ValueError(f"{name}: expected a folder with {CONFIG}, {WEIGHTS} and {TOKENIZER}, or a model's name")
    import huggingface_hub  # slow to import, and a folder does not need it

    try:
        paths = [huggingface_hub.hf_hub_download(name, file) for file in (CONFIG, TOKENIZER, WEIGHTS)]
    except Exception as error:  # the hub's errors and those of its HTTP client share no other base
        reason = " ".join(str(error).split())
        raise ValueError(f"{name} is no folder, and could not be fetched from Hugging Face: {reason}") from None
    return Path(paths[-1]).parent


def read_config(path: Path) -> Config:
    try:
        given = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: not valid JSON: {error}") from None
    kind = given.get("model_type", "gpt2") if isinstance(given, dict) else None
    if kind != "gpt2":
        raise ValueError(f"{path}: expected a JSON object with the model_type 'gpt2', got {kind!r}")
    fields = {}
    for name, annotation in typing.get_type_hints(Config).items():
        value = fields[name] = given.get(name, getattr(Config, name))
        least = 0 if annotation is float or name == "eos_token_id" else 1
        fits = isinstance(value, int | float if annotation is float else annotation)
        most = 1 if name.endswith("pdrop") else 2**31 - 1
        is_in_range = least <= value <= most if type(value) in (int, float) else True
        if not fits or not is_in_range or isinstance(value, bool) != (annotation is bool):
            raise ValueError(f"{path}: {name} cannot be {value!r}")
    config = Config(**fields)
    if config.activation_function not in ACTIVATIONS:
        raise ValueError(
            f"{path}: expected an activation among {list(ACTIVATIONS)}, got {config.activation_function!r}"
        )
    if config.n_embd % config.n_head != 0:
        raise ValueError(f"{path}: expected n_head to divide n_embd, got {config.n_head} and {config.n_embd}")
    return config


def first_not_finite(model: Gpt2) -> str | None:
    """The name of a weight with NaN or infinity. Greedy decoding would silently write token 0 with it."""
    return next((name for name, weight in model.state_dict().items() if not weight.isfinite().all()), None)


def load_model(folder: Path) -> Gpt2:
    """In float32, whatever the file's precision, and ready for inference."""
    config = read_config(folder / CONFIG)
    path, pickle = folder / WEIGHTS, folder / "pytorch_model.bin"
    if pickle.exists() and not path.exists():
        path = pickle  # for `load` to say what it is
    stored = samebits.load(path)
    if twice := [name for name in stored if f"transformer.{name}" in stored]:
        raise ValueError(f"{path}: holds both {twice[0]} and transformer.{twice[0]}")
    named = ((name.removeprefix("transformer."), tensor) for name, tensor in stored.items())
    weights = {name: tensor for name, tensor in named if not STORED_MASK.fullmatch(name)}
    if strays := [name for name, tensor in weights.items() if not tensor.is_floating_point()]:
        raise ValueError(f"{path}: expected floating-point weights, but {strays[0]} is {weights[strays[0]].dtype}")
    head = weights.pop("lm_head.weight", None) if config.tie_word_embeddings else None
    if head is not None and samebits.digest(weights.setdefault("wte.weight", head)) != samebits.digest(head):
        raise ValueError(f"{path}: lm_head.weight differs from wte.weight, but {CONFIG} ties them")
    layers = {name.split(".")[1] for name in weights if name.startswith("h.")}
    if len(layers) != config.n_layer:
        raise ValueError(f"{path}: has {len(layers)} layers, but {CONFIG} says {config.n_layer}")
    # A model takes memory only when its values are read, so sizes that the weights contradict cost nothing.
    try:
        model = Gpt2(config)
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise ValueError(f"{path} does not fit {CONFIG}: {error}") from None
    if (name := first_not_finite(model)) is not None:
        raise ValueError(f"{path}: {name} holds NaN or infinity")
    return model.eval()


def load_tokenizer(folder: Path, config: Config) -> Tokenizer:
    path, vocabulary = folder / TOKENIZER, folder / "vocab.json"
    try:
        if vocabulary.exists() and not path.exists():
            path = vocabulary
            tokenizer = Tokenizer.from_str(ByteLevelBPETokenizer(str(path), str(folder / "merges.txt")).to_str())
            if tokenizer.token_to_id("<|endoftext|>") is not None:
                tokenizer.add_special_tokens(["<|endoftext|>"])
        else:
            tokenizer = Tokenizer.from_str(path.read_text(encoding="utf-8-sig"))
    except OSError:
        raise
    except Exception as error:  # tokenizers raises no narrower class
        raise ValueError(f"{path}: cannot read the tokenizer: {error}") from None
    if tokenizer.get_vocab_size() > config.vocab_size:
        raise ValueError(f"{path}: has {tokenizer.get_vocab_size()} tokens, but the model only {config.vocab_size}")
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def save_folder(folder: Path, model: Gpt2, tokenizer: Tokenizer) -> None:
    """Writes what `load_model`, `load_tokenizer` and the transformers package read."""
    config = {"model_type": "gpt2", "bos_token_id": model.config.eos_token_id, **dataclasses.asdict(model.config)}
    weights = {n if n.startswith("lm_head") else f"transformer.{n}": t for n, t in model.state_dict().items()}
    samebits.save(weights, folder / WEIGHTS, {"format": "pt"})
    for name, text in ((CONFIG, json.dumps(config, indent=2)), (TOKENIZER, tokenizer.to_str())):
        staged = folder / f".{name}.partial"
        try:
            staged.write_text(text, encoding="utf-8")
            staged.replace(folder / name)
        except OSError as error:
            staged.unlink(missing_ok=True)
            raise OSError(error.errno, error.strerror, folder / name) from None
