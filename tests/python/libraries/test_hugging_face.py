"""Hugging Face's trainers under `samebits run`."""

import json
import re
import sys
from pathlib import Path

import pytest

from commands import Folder

pytestmark = pytest.mark.libraries

HERE = Path(__file__).parent
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}
FASTEST = OFFLINE | {"SAMEBITS_THREADS": "2", "OMP_NUM_THREADS": "2"}
PLAINEST = OFFLINE | {
    "SAMEBITS_ISA": "portable",
    "ATEN_CPU_CAPABILITY": "default",
    "MKL_CBWR": "COMPATIBLE",
}
OLDER_LIBRARIES = OFFLINE | {"SAMEBITS_THREADS": "3", "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA,-AVX512F"}


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def test_the_trainer_with_lora_has_one_digest_whole_or_resumed(folder):
    job = HERE / "lora_job.py"
    line = folder.samebits("run", "--receipt", "r.json", job, status=0, **FASTEST).stderr.splitlines()[-1]
    digest = re.fullmatch(r"samebits: digest (\w+) of the weights and optimizer state after 8 steps", line)[1]
    done = folder.samebits("verify", "r.json", "--", job, "out/checkpoint-3", status=0, **PLAINEST)
    assert f"same: steps 3 to 7 of the receipt's 8, and the digest {digest}" in done.stdout
    path = str(Path(sys.executable).parent)
    launched = ["accelerate", "launch", "--cpu", job]
    folder.samebits(
        "run", "--expect", digest, *launched, status=0, PATH=path, HF_HOME=str(folder / "hf"), **OLDER_LIBRARIES
    )


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_why_grpos_log_probabilities_differ_from_its_samplers_and_the_recipe(folder, dtype):
    done = folder.samebits("run", HERE / "grpo_job.py", dtype, status=0, HF_HOME=str(folder / "hf"), **FASTEST)
    results = json.loads(done.stdout.splitlines()[-1])
    assert all(rows["tokens"] > 50 for result in results.values() for rows in result.values())
    differs = {name: (bool(x["padded"]["differ"]), bool(x["unpadded"]["differ"])) for name, x in results.items()}
    assert differs == {
        "TRL": (True, True),
        "positions alone": (True, True),
        "head alone": (True, False),
        "both": (False, False),
        "attention dropout": (True, True),
    }


MODEL = """
import torch
from transformers import LlamaConfig, LlamaForCausalLM

sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
model = LlamaForCausalLM(LlamaConfig(vocab_size=100, pad_token_id=0, eos_token_id=None, **sizes))
prompts = torch.tensor([[0, 0, 0, 5, 6], [7, 8, 9, 10, 11]])
mask = (prompts != 0).long()
"""


def test_the_guides_sampler_equals_its_training_pass_only_under_samebits(folder):
    example = re.search(r"```python\n(.*?)```", (HERE.parents[2] / "docs/guides/sampling.md").read_text(), re.DOTALL)
    folder.write("job.py", MODEL + example[1])
    folder.samebits("run", "job.py", status=0, **FASTEST)
    assert "assert torch.equal(sampled, trained)" in folder.python("job.py", **FASTEST).stderr
