"""examples/generate.py and its model, against the transformers package: a tiny random GPT-2, and the real one."""

import gzip
import json
import math
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import cuda_stand_in
import samebits

torch, tokenizers, transformers = map(pytest.importorskip, ("torch", "tokenizers", "transformers"))

import example_support  # noqa: E402
import generate  # noqa: E402
from gpt2 import Sampler, decode, padded  # noqa: E402
from gpt2_files import find_folder, load_model, load_tokenizer  # noqa: E402

TEXT = "Les mêmes bits, partout.\nThe same bits on every machine, after every restart.\n" * 6
TUNING = ["--steps", "6", "--context", "16", "--lr", "1e-2", "--tokens", "5"]


def write_tiny_model(folder, **options):
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train_from_iterator([TEXT], 270, show_progress=False, special_tokens=["<|endoftext|>"])
    sizes = {"vocab_size": 270, "n_positions": 320, "n_embd": 48, "n_layer": 2, "n_head": 3}
    torch.manual_seed(0)
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0, **options))
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    tokenizer.save_model(str(folder))
    return folder


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_tiny_model(tmp_path_factory.mktemp("gpt2") / "mödel 1")


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny, tmp_path / "cöpy 1")


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the example in this process. Returns its output, or its error."""

    def run(*words):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["generate.py", *map(str, words)])
        try:
            example_support.run(generate.main)
        except SystemExit as stop:
            return stop.code if isinstance(stop.code, str) else capsys.readouterr().err
        output = capsys.readouterr().out
        assert re.fullmatch("digest: [0-9a-f]{32}", output.splitlines()[-1])
        return output

    return run


def test_the_gpu_writes_the_same(tiny, command, tmp_path):
    """In reference mode on the stand-in, which places every tensor but compiles nothing."""
    (tmp_path / "text").write_text(TEXT)
    words = ["--model", tiny, "--fine-tune", tmp_path / "text", *TUNING, "--steps", "1", "--temperature", "1"]
    words += ["--top-k", "9", "--prompt", "The", "--prompt", "same bits on"]
    environment = cuda_stand_in.environment(SAMEBITS_MODE="reference")
    done = subprocess.run(
        [sys.executable, generate.__file__, *words, "--device", "cuda"], env=environment, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == (command(*words), "")


def random_prompts(*lengths):
    return [np.random.default_rng(length).integers(1, 270, length).tolist() for length in lengths]


def decoded(model, prompts, count, side="left", samplers=None):
    """For each prompt, its new tokens and their logits."""
    steps = list(decode(model, prompts, samplers or [Sampler()] * len(prompts), count, side))
    rows = range(len(prompts))
    return [([step[0][row] for step in steps], samebits.stack([step[1][row] for step in steps])) for row in rows]


def check_against_transformers(folder, prompt, count=50):
    model = load_model(folder)
    [(tokens, cached)] = decoded(model, [prompt], count)
    with samebits.no_grad():
        full = model(samebits.tensor([prompt + tokens[:-1]]))[0]
    assert samebits.digest(cached) == samebits.digest(full[len(prompt) - 1 :])

    oracle = transformers.GPT2LMHeadModel.from_pretrained(folder, dtype=torch.float32).eval()
    with torch.no_grad():
        expected = oracle(torch.tensor([prompt + tokens[:-1]])).logits[0].numpy()
        greedy = oracle.generate(torch.tensor([prompt]), max_new_tokens=count, do_sample=False, eos_token_id=None)
    assert greedy[0].tolist() == prompt + tokens
    error = (np.abs(full.numpy() - expected).max(1) / np.abs(expected).max(1)).max()
    print(f"largest error, relative to each position's largest logit: {error:.2e}")
    assert error < 1e-4
    return model


def check_batches(model, prompts, count):
    def sampled(rows, side):
        samplers = [Sampler(0.9, 40, samebits.Generator().manual_seed(row)) for row in rows]
        results = decoded(model, [prompts[row] for row in rows], count, side, samplers)
        return [(tokens, samebits.digest(logits)) for tokens, logits in results]

    rows = range(len(prompts))
    alone = [sampled([row], "left")[0] for row in rows]
    assert sampled(rows, "left") == alone and sampled(rows, "right") == alone
    assert alone[0][0] != decoded(model, prompts[:1], count)[0][0]


def check_compiles(model, prompts):
    samplers = [Sampler(), Sampler(0.9, 40, samebits.Generator())]
    compiles = [samebits.metrics()["compiles"] for _ in decode(model, prompts, samplers, 12)]
    assert compiles[0] < compiles[2] == compiles[-1]


def test_logits_and_greedy_text_are_transformers_and_the_cache_changes_no_bit(tiny):
    check_against_transformers(tiny, *random_prompts(230))


def test_the_configurations_options_are_heeded(tmp_path):
    options = {"n_inner": 20, "activation_function": "gelu", "layer_norm_epsilon": 0.1, "tie_word_embeddings": False}
    scaling = {"scale_attn_weights": False, "scale_attn_by_inverse_layer_idx": True}
    check_against_transformers(write_tiny_model(tmp_path, **options, **scaling), *random_prompts(9), count=3)


def test_a_prompt_alone_gives_what_it_gives_in_a_batch(tiny):
    model, prompts = load_model(tiny), random_prompts(5, 250, 1, 33)
    check_batches(model, prompts, 12)
    for side in ("left", "right"):
        tokens, real = padded(prompts, side)
        assert samebits.digest(model(tokens, real)[3][real[3]]) == samebits.digest(model(tokens[3:, real[3]])[0])


def test_compiles_do_not_grow_with_tokens(tiny, settings):
    check_compiles(load_model(tiny), random_prompts(250, 7))


@pytest.mark.parametrize("dtype", [samebits.float16, samebits.bfloat16])
def test_old_names_and_half_weights_load(folder, dtype):
    path = folder / "model.safetensors"
    weights = {name.removeprefix("transformer."): tensor.to(dtype) for name, tensor in samebits.load(path).items()}
    extras = {"h.0.attn.bias": samebits.ones(1, 1, 4, 4, dtype=samebits.bool), "lm_head.weight": weights["wte.weight"]}
    samebits.save(weights | extras, path)
    loaded = load_model(folder).state_dict()
    assert all(samebits.equal(loaded[name], weights[name].float()) for name in weights)


def test_the_command_samples_each_prompt_by_itself(folder, command):
    flags = ["--model", folder, "--tokens", "9", "--temperature", "1"]
    prompts = ["--prompt", "The same bits on", "--prompt", "", "--prompt", "mêmes"]
    batch = command(*flags, *prompts)
    assert command(*flags, *prompts, "--padding", "right") == batch != command(*flags, *prompts, "--seed", "1")
    assert command(*flags, "--prompt", "mêmes").rpartition("digest")[0] in batch
    (folder / "tokenizer.json").unlink()  # which leaves vocab.json and merges.txt
    assert command(*flags, *prompts) == batch


def test_fine_tuning_resumes_and_its_result_loads_here_and_in_transformers(tiny, tmp_path, command):
    (tmp_path / "text").write_text(TEXT)
    (tmp_path / "windows.gz").write_bytes(gzip.compress(TEXT.replace("\n", "\r\n").encode("utf-8-sig")))
    flags = ["--model", tiny, *TUNING, "--fine-tune"]
    whole = command(*flags, tmp_path / "text")
    flags = [*flags, tmp_path / "windows.gz", "--checkpoint", tmp_path / "run", "--save", tmp_path / "tuned"]
    assert "stopped after step 2 of 6" in command(*flags, "--stop-after", "2")
    assert "--lr is 0.01 in the checkpoint, but 0.02" in command(*flags, "--lr", "0.02")
    assert command(*flags) == whole
    assert whole.endswith(command("--model", tmp_path / "tuned", "--tokens", "5"))

    tuned = check_against_transformers(tmp_path / "tuned", *random_prompts(9), count=3)
    tokens = samebits.tensor([load_tokenizer(tiny, tuned.config).encode(TEXT).ids[:17]])
    before, after = (
        samebits.nn.functional.cross_entropy(model(tokens)[0, :-1], tokens[0, 1:]).item()
        for model in (load_model(tiny), tuned)
    )
    assert after < 0.8 * before


def test_a_diverged_run_does_not_replace_the_saved_model(folder, tmp_path, command):
    (tmp_path / "text").write_text(TEXT)
    before = (folder / "model.safetensors").read_bytes()
    error = command("--model", folder, *TUNING, "--lr", "1e30", "--fine-tune", tmp_path / "text", "--save", folder)
    assert "diverged" in error and (folder / "model.safetensors").read_bytes() == before


def test_only_control_characters_are_hidden(tiny, command):
    text = "a\tb\N{NO-BREAK SPACE}c\N{ZERO WIDTH JOINER}\n"
    assert command("--model", tiny, "--tokens", "0", "--prompt", f"{text}\x1b\x9b\r").startswith(f"{text}???\n")


def test_bad_texts_and_flags_are_explained(tiny, tmp_path, command):
    text = tmp_path / "text"
    for contents, reason in {
        b"": "has 0 tokens",
        b"short": "needs at least 17",
        TEXT.encode("latin-1"): "not UTF-8 at byte 5",
        ("text" * 9).encode("utf-16-le"): "UTF-16",
    }.items():
        text.write_bytes(contents)
        error = command("--model", tiny, *TUNING, "--fine-tune", text)
        assert reason in error and str(text) in error
    assert "No such file" in command("--model", tiny, "--fine-tune", tmp_path / "absent")
    assert "expected a folder" in command("--model", tmp_path / "absent")
    assert "the model reads 1 to 320" in command("--model", tiny, "--tokens", "320")
    assert "at most 320" in command("--model", tiny, "--fine-tune", text, "--context", "321")
    assert "--steps needs --fine-tune" in command("--model", tiny, "--steps", "3")
    assert "--temperature" in command("--model", tiny, "--top-k", "3")


def test_a_bad_folder_is_explained(folder, command):
    config_path, weights_path = folder / "config.json", folder / "model.safetensors"
    config, weights = json.loads(config_path.read_text()), samebits.load(weights_path)
    for change, reason in [
        ({"model_type": "llama"}, "got 'llama'"),
        ({"n_layer": 10**9}, "has 2 layers"),
        ({"n_head": 0}, "n_head cannot be 0"),
        ({"n_embd": "48"}, "n_embd cannot be '48'"),
        ({"n_head": True}, "n_head cannot be True"),
        ({"attn_pdrop": 2}, "attn_pdrop cannot be 2"),
        ({"n_head": 5}, "to divide"),
        ({"vocab_size": 2**22}, "size mismatch for wte.weight"),
        ({"activation_function": "new"}, "got 'new'"),
    ]:
        config_path.write_text(json.dumps(config | change))
        samebits.reset_metrics()
        error = command("--model", folder)
        assert reason in error and str(folder) in error
        assert samebits.metrics()["peak_bytes"] < samebits.metrics()["live_bytes"] + 2**24
    config_path.write_text(json.dumps(config | {"eos_token_id": 270}))
    assert "no token to start from" in command("--model", folder, "--prompt", "")

    (folder / "tokenizer.json").write_text("{")
    assert "tokenizer.json: cannot read" in command("--model", folder)
    for changed, reason in [
        ({k: v for k, v in weights.items() if "ln_f.bias" not in k}, 'Missing key(s): "ln_f.bias"'),
        (weights | {"score.weight": samebits.ones(2)}, 'Unexpected key(s): "score.weight"'),
        (weights | {"transformer.ln_f.bias": samebits.ones(2)}, "size mismatch for ln_f.bias"),
        (weights | {"lm_head.weight": samebits.ones(270, 48)}, "ties them"),
        (weights | {"ln_f.bias": samebits.ones(48)}, "both ln_f.bias and transformer.ln_f.bias"),
        (weights | {"transformer.ln_f.bias": samebits.full((48,), math.nan)}, "ln_f.bias holds NaN"),
    ]:
        samebits.save(changed, weights_path)
        error = command("--model", folder)
        assert reason in error and str(weights_path) in error
    weights_path.unlink()
    assert "model.safetensors: No such file" in command("--model", folder)
    torch.save({}, folder / "pytorch_model.bin")
    assert "PyTorch pickle" in command("--model", folder)


@pytest.mark.slow
def test_the_real_model(settings, command):
    folder = find_folder("openai-community/gpt2")
    oracle = transformers.AutoTokenizer.from_pretrained(folder)
    model = check_against_transformers(folder, oracle.encode(generate.PROMPT))
    prompts = [load_tokenizer(folder, model.config).encode(text).ids for text in ("Once upon a", TEXT[:40])]
    assert prompts[1] == oracle.encode(TEXT[:40])
    check_batches(model, prompts, 6)
    check_compiles(model, prompts)
    assert command().startswith(generate.PROMPT)
