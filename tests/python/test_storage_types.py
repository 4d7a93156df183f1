"""int8, int16 and the float8 kinds, and the files that hold them."""

import json
import pickle
import random
import struct

import numpy as np
import pytest

import samebits
from op_table.running import computing_with

torch = pytest.importorskip("torch")
peer_files = pytest.importorskip("safetensors.torch")

FLOAT8 = [f"float8_{kind}" for kind in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")]
BACK_ENDS = [("reference",), *(("lazy", isa) for isa in samebits.available_isas())]


def every_pattern(name):
    return torch.arange(256, dtype=torch.uint8).view(getattr(torch, name))


@pytest.mark.parametrize("name", FLOAT8)
def test_float8_conversions_are_pytorchs(name):
    # Each value of each kind, each tie between two, and the floats next to those.
    coarse = np.arange(2**14, dtype=np.uint32) << 18
    floats = np.concatenate([coarse - 1, coarse, coarse + 1]).view(np.float32)
    limited = torch.from_numpy(floats).clamp(-448, 448) if name == "float8_e4m3fn" else torch.from_numpy(floats)
    expected = limited.to(getattr(torch, name)).float().numpy()
    for back_end in BACK_ENDS:
        with computing_with(*back_end):
            found = samebits.from_numpy(floats).to(getattr(samebits, name)).float().numpy()
            np.testing.assert_array_equal(found, expected)
            assert np.array_equal(np.signbit(found) & (found == 0), np.signbit(expected) & (expected == 0))
            widened = samebits.from_dlpack(every_pattern(name)).double().numpy()
            np.testing.assert_array_equal(widened, every_pattern(name).double().numpy())


@pytest.mark.parametrize("name", FLOAT8)
def test_float8_moves_and_compares_but_has_no_arithmetic(name):
    x = samebits.tensor([[1.0, 2.0], [0.5, 4.0]], dtype=getattr(samebits, name))
    assert samebits.cat([x.T, x[[1]]]).tolist() == [[1, 0.5], [2, 4], [0.5, 4]]
    assert ((x == 2).tolist(), x.isfinite().all().item(), x[1, 1].item()) == ([[False, True], [False, False]], True, 4)
    assert samebits.digest(pickle.loads(pickle.dumps(x))) == samebits.digest(x)
    ours, theirs = samebits.finfo(x.dtype), torch.finfo(getattr(torch, name))
    assert (ours.min, ours.max, ours.tiny) == (theirs.min, theirs.max, theirs.tiny)
    for attempt in (lambda: x + x, lambda: x @ x, x.sum, x.exp):
        with pytest.raises(RuntimeError, match=name):
            attempt()


@pytest.mark.parametrize("dtype", [np.int8, np.int16])
@pytest.mark.parametrize(
    "text",
    """a + b; a * b - 3; -a; a.abs(); a // (b | 1); a % (b | 1); a >> 3; a << 5; a ^ ~b; a < b; a < 100000; a @ b.T
    a.int() @ b.int().T; a.sum(1); a.cumsum(0); a.amax(1); a.argmin(1); a.sort(stable=True).indices; a.clamp(-5, 90)
    a / 4; a.half(); a.byte(); a.char(); a.bool(); a + b.byte(); a[a > 0]; torch.cat([a, b.T.T]); a.long().short()
    a.scatter_reduce(1, b.long() & 3, b, 'amax', include_self=False)""".replace("\n", ";").split(";"),
)
def test_narrow_integers_compute_as_in_pytorch(text, dtype):
    a, b = np.random.default_rng(0).integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (2, 5, 70), dtype, True)

    def result(module):
        return eval(text.strip(), {"torch": module, "a": module.from_numpy(a), "b": module.from_numpy(b)}).numpy()

    expected = np.ones(a.shape, bool) if "100000" in text else result(torch)
    for back_end in (BACK_ENDS[0], BACK_ENDS[-1]):
        with computing_with(*back_end):
            np.testing.assert_array_equal(result(samebits), expected, strict=True)


def test_floats_saturate_in_narrow_integers():
    x = samebits.tensor([-1e9, -128.9, -0.9, 127.9, 300.0, float("nan")])
    assert (x.char().tolist(), x.short().tolist()) == ([-128, -128, 0, 127, 127, 0], [-32768, -128, 0, 127, 300, 0])


def test_files_have_the_bytes_of_the_safetensors_package(tmp_path):
    theirs = {name: every_pattern(name) for name in FLOAT8[:4]}
    for name in ("int8", "int16", "uint8", "float16", "float32", "float64", "complex64"):
        theirs[name] = torch.arange(-3, 4).to(getattr(torch, name))
    peer_files.save_file(theirs, tmp_path / "theirs", {"k": "v"})
    ours = samebits.load(tmp_path / "theirs")
    assert {name: str(x.dtype) for name, x in ours.items()} == {name: f"samebits.{name}" for name in theirs}
    samebits.save(ours, tmp_path / "ours", samebits.load_metadata(tmp_path / "theirs"))
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()

    scales = {"scales": samebits.from_dlpack(every_pattern("float8_e8m0fnu"))}
    samebits.save(scales, tmp_path / "scales")
    assert samebits.digest(samebits.load(tmp_path / "scales")) == samebits.digest(scales)
    with pytest.raises(ValueError, match="complex128, which safetensors cannot hold"):
        samebits.save({"z": samebits.ones(1, dtype=samebits.complex128)}, tmp_path / "wide")


def write_index(folder, weight_map):
    path = folder / "model.safetensors.index.json"
    path.write_text(json.dumps({"metadata": {"total_size": 12}, "weight_map": weight_map}, indent=2))
    return path


def test_an_index_loads_its_shards(tmp_path):
    samebits.save({"b": samebits.ones(1), "unlisted": samebits.ones(1)}, tmp_path / "one")
    samebits.save({"a": samebits.zeros(1), "c": samebits.full((1,), 2.0)}, tmp_path / "two")
    index = write_index(tmp_path, {"c": "two", "b": "one", "a": "two"})
    assert [(name, x.item()) for name, x in samebits.load(index).items()] == [("a", 0), ("b", 1), ("c", 2)]
    assert samebits.load_metadata(index) == {"total_size": "12"}

    for weight_map, message in [
        ({"a": "one"}, 'lacks the tensor "a"'),
        ({"a": "../two"}, "in the index's folder"),
        ({"a": str(tmp_path / "two")}, "in the index's folder"),
        ([], "weight_map"),
    ]:
        with pytest.raises(ValueError, match=message):
            samebits.load(write_index(tmp_path, weight_map))
    with pytest.raises(FileNotFoundError, match="three"):
        samebits.load(write_index(tmp_path, {"a": "three"}))


def test_a_checkpoint_is_judged_alike_in_any_order_of_its_keys(tmp_path):
    model, path = samebits.nn.Linear(2, 2), tmp_path / "checkpoint"
    samebits.save_checkpoint({"model": model}, path, {"step": 3})
    metadata, tensors = samebits.load_metadata(path), peer_files.load_file(path)
    peer_files.save_file(tensors, tmp_path / "again", metadata)
    assert samebits.load_checkpoint({"model": model}, tmp_path / "again") == {"step": 3}

    whole, shuffler = path.read_bytes(), random.Random(0)
    end = 8 + struct.unpack("<Q", whole[:8])[0]
    for _ in range(12):
        header = json.loads(whole[8:end])
        header["__metadata__"] = dict(shuffler.sample(sorted(metadata.items()), len(metadata)))
        text = json.dumps(dict(shuffler.sample(list(header.items()), len(header)))).encode()
        path.write_bytes(struct.pack("<Q", len(text)) + text + whole[end:])
        assert samebits.load_checkpoint({"model": model}, path) == {"step": 3}
        path.write_bytes(struct.pack("<Q", len(text)) + text + whole[end:-1] + bytes([whole[-1] ^ 1]))
        with pytest.raises(ValueError, match="do not match its checksum"):
            samebits.load_checkpoint({"model": model}, path)
