"""The debugger on transformers: a port of GPT-2, and runs of the Trainer. `diff` and `compare` must say the same."""

import pytest

from commands import Folder

pytestmark = pytest.mark.libraries

REFERENCE = """
    import torch
    from safetensors.torch import save_file
    from transformers import GPT2Config, GPT2Model

    torch.manual_seed(1)
    sizes = dict(vocab_size=40, n_positions=9, n_embd=24, n_layer=2, n_head=3, bos_token_id=0, eos_token_id=0)
    config = GPT2Config(**sizes, initializer_range=0.2, use_cache=False, attn_implementation="eager")
    model = GPT2Model(config).eval()
    save_file(model.state_dict(), "weights.safetensors")
    with torch.no_grad():
        hidden = model(torch.arange(7)[None] * 5).last_hidden_state
    print(hidden[0, -1].tolist())
    """
PORT = """
    import torch, torch.nn.functional as F
    from safetensors.torch import load_file

    stored = load_file("weights.safetensors")
    def pair(name):
        return stored[f"{name}.weight"], stored[f"{name}.bias"]
    def affine(rows, name):
        weight, bias = pair(name)
        return rows @ weight + bias

    rows = stored["wte.weight"][torch.arange(7) * 5] + stored["wpe.weight"][:7]
    for layer in ("h.0", "h.1"):
        normed = F.layer_norm(rows, (24,), *pair(f"{layer}.ln_1"))
        q, k, v = affine(normed, f"{layer}.attn.c_attn").view(7, 3, 3, 8).permute(1, 2, 0, 3)
        scores = q @ k.mT * 8**-0.5
        shares = (scores + torch.full((7, 7), -torch.inf).triu(1)).softmax(-1)
        square, bias = pair(f"{layer}.attn.c_proj")
        rows = rows + (shares @ v).transpose(0, 1).flatten(1) @ square + bias
        wide = affine(F.layer_norm(rows, (24,), *pair(f"{layer}.ln_2")), f"{layer}.mlp.c_fc")
        active = F.gelu(wide, approximate="tanh")
        rows = rows + affine(active, f"{layer}.mlp.c_proj")
    hidden = F.layer_norm(rows, (24,), *pair("ln_f"))[None]
    print(hidden[0, -1].tolist())
    """
TRAINER = """
    import sys, torch
    from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments, set_seed

    variant = sys.argv[1]
    set_seed(3)
    sizes = dict(vocab_size=48, hidden_size=16, intermediate_size=24, num_hidden_layers=2, num_attention_heads=2)
    attention = "sdpa" if variant == "fused" else "eager"
    model = LlamaForCausalLM(LlamaConfig(**sizes, use_cache=False, attn_implementation=attention))
    if variant == "eps":
        model.model.layers[1].input_layernorm.variance_epsilon = 1e-4
    rows = [{"input_ids": row, "labels": row} for row in torch.randint(48, (40, 6))]
    saving = dict(save_strategy="steps", save_steps=2) if variant == "plain" else dict(save_strategy="no")
    arguments = TrainingArguments(variant, max_steps=4, learning_rate=0.01, report_to="none", use_cpu=True, **saving)
    trainer = Trainer(model, arguments, train_dataset=rows)
    trainer.train("plain/checkpoint-2" if variant == "resumed" else None)
    """


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("debugged"))
    for name, source, *words in (("reference.py", REFERENCE), ("train.py", TRAINER, "plain")):
        folder.samebits("record", "--values", "-o", f"{name}.trace", folder.write(name, source), *words, status=0)
    return folder


@pytest.fixture(params=["diff", "compare"])
def against(request, folder):
    def report(first, second, *options, status):
        if request.param == "compare":
            return folder.json("compare", first, second, *options, status=status)
        folder.samebits("record", "--values", "-o", "second.trace", *second.split(), status=0)
        return folder.json("diff", f"{first.split()[0]}.trace", "second.trace", *options, status=status)

    return report


def test_a_correct_port_is_equal_within_the_tolerance(folder, against):
    report = against("reference.py", folder.write("port.py", PORT), "--rtol", "1e-5", status=0)
    assert report["ending"]["state"] == "within"


@pytest.mark.parametrize(
    ("right", "slip"), [(', approximate="tanh"', ""), ("@ square", "@ square.T"), ("8**-0.5", "24**-0.5")]
)
def test_a_ports_slip_is_the_first_origin(folder, against, right, slip):
    line = folder.line_of(folder.write("port.py", PORT), right)
    slipped = folder.write("port.py", PORT.replace(right, slip))
    (origin,) = against("reference.py", slipped, "--rtol", "1e-5", status=1)["origins"]
    assert (origin["b"]["line"], origin["a"]["library"]["file"].count("transformers")) == (line, 1)


def test_a_resumed_trainer_agrees_from_its_step(against):
    report = against("train.py plain", "train.py resumed", status=0)
    assert (report["resume"], report["ending"]["state"]) == ({"run": "b", "step": 2, "not_restored": []}, "equal")


def library_line(op):
    with open(op["library"]["file"]) as source:
        return source.readlines()[op["library"]["line"] - 1]


def test_an_origin_has_the_librarys_line_beside_the_users(folder, against):
    op = against("train.py plain", "train.py eps", status=1)["origins"][0]["b"]
    assert (op["line"], op["class"]) == (folder.line_of("train.py", "trainer.train"), "LlamaRMSNorm")
    assert op["module"] == "model.layers.1.input_layernorm" and "variance_epsilon" in library_line(op)


def test_eager_and_fused_attention_part_at_the_two_attentions(against):
    origin = against("train.py plain", "train.py fused", status=1)["origins"][0]
    assert "matmul(query" in library_line(origin["a"]) and "scaled_dot_product" in library_line(origin["b"])
