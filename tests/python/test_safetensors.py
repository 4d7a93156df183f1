"""`save` and `load`, against the safetensors package, and on bad files. tests/cpp/io fuzzes the parser."""

import contextlib
import gzip
import json
import os
import pickle
import resource
import struct

import numpy as np
import pytest

import samebits

DTYPES = ["bool", "uint8", "int32", "int64", "float16", "bfloat16", "float32", "float64"]


def assortment(torch):
    values = torch.arange(24).view(2, 3, 4) % 7
    tensors = {name: (values / 4 if "float" in name else values).to(getattr(torch, name)) for name in DTYPES}
    odd = {"scalar": torch.tensor(-0.0), "empty": torch.zeros(0, 3), "": torch.ones(1), 'é "\\\n\x01': torch.ones(3)}
    return tensors | odd


def described(tensors):
    return {name: (str(t.dtype).split(".")[1], tuple(t.shape), repr(t.tolist())) for name, t in tensors.items()}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "mödel file.safetensors"


def test_files_are_the_packages_byte_for_byte(path, tmp_path):
    torch, package = pytest.importorskip("torch"), pytest.importorskip("safetensors.torch")
    for metadata in (None, {"format": "pt"}):
        samebits.save(assortment(samebits), path, metadata)
        package.save_file(assortment(torch), tmp_path / "theirs", metadata)
        assert path.read_bytes() == (tmp_path / "theirs").read_bytes()
        assert described(package.load_file(path)) == described(assortment(torch))
        assert described(samebits.load(tmp_path / "theirs")) == described(assortment(torch))
        assert samebits.load_metadata(path) == (metadata or {})


def saved_bytes(tensors, path):
    samebits.save(tensors, path)
    return path.read_bytes()


def test_order_strides_and_ties_leave_no_trace(path):
    x = samebits.randn(4, 6, requires_grad=True)
    views = {"t": x.T, "flipped": x.flip(0)[::2], "expanded": x[0].expand(3, 6), "x": x, "tied": x}
    copies = {name: samebits.tensor(views[name].tolist()) for name in reversed(views)}
    assert saved_bytes(views, path) == saved_bytes(copies, path)
    loaded = samebits.load(path)
    assert list(loaded) == sorted(views)
    loaded["x"].zero_()
    assert samebits.equal(loaded["tied"], x) and not loaded["tied"].requires_grad


def write_raw(path, header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def entry(shape=(2,), offsets=(0, 8), dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


@pytest.mark.parametrize(
    ("dtype", "code", "odd", "canonical"),
    [
        ("F16", "H", 0xFD01, 0x7E00),
        ("BF16", "H", 0xFF81, 0x7FC0),
        ("F32", "I", 0xFF800123, 0x7FC00000),
        ("F64", "Q", 0xFFF0000000000123, 0x7FF8000000000000),
        ("BOOL", "B", 0x80, 1),
    ],
)
def test_each_value_is_saved_in_one_form(path, dtype, code, odd, canonical):
    write_raw(path, {"x": entry([], [0, struct.calcsize(code)], dtype)}, struct.pack(code, odd))
    assert saved_bytes(samebits.load(path), path).endswith(struct.pack(code, canonical))


def test_other_writers_liberties_are_accepted(path):
    header = {"b": entry([1], [1, 5]) | {"note": 1}, "a": entry([1], [0, 1], "U8"), "__metadata__": None}
    text = json.dumps(header, indent=1).encode().ljust(0x280)  # this length starts like a pickle
    write_raw(path, text, b"\7" + struct.pack("<f", 1.5))
    assert {name: tensor.tolist() for name, tensor in samebits.load(path).items()} == {"a": [7], "b": [1.5]}
    samebits.save({}, path)
    assert samebits.load(path) == {}


def assert_refused(path, reason):
    samebits.reset_metrics()
    with pytest.raises(ValueError) as refusal:
        samebits.load(path)
    assert str(path) in str(refusal.value) and reason in str(refusal.value) and len(str(refusal.value)) < 600
    assert samebits.metrics()["peak_bytes"] < samebits.metrics()["live_bytes"] + 2**20


ONE = json.dumps(entry()).encode()
BAD_HEADERS = {
    "not valid JSON": b'{"a": ',
    "not valid JSON at its byte 3": b"{}\0junk",
    "the header is not valid": b'{"\xff": %s}' % ONE,
    "a JSON object": b"[]",
    "nested more than": b'{"a":' + b"[" * 10**6,
    'the key "a" twice': b'{"a": %s, "\\u0061": %s}' % (ONE, ONE),
    'the key "shape" twice': b'{"a": {"shape": [], %s}' % ONE[1:],
    "a list of more than": {"a": entry([1] * 10**5)},
    "at most 64 dimensions": {"a": entry([1] * 65)},
    'the key "dtype"': {"a": 3},
    '"F33" is unknown': {"a": entry(dtype="F33")},
    '"U16" is unknown to samebits, which reads I64': {"a": entry([4], dtype="U16")},
    "is unknown": {"a" * 10**5: entry(dtype="é" * 10**5)},
    "as shape, got [-2]": {"a": entry([-2])},
    "as shape, got [2.0]": {"a": entry([2.0])},
    "overflows": {"a": entry([2**62 + 1, 2])},
    "shape [0, 4611686018427387904, 4] overflows": {"a": entry([0, 2**62, 4], [0, 0])},
    "float32[3] takes 12 bytes": {"a": entry([3])},
    "as data_offsets, got [8,0]": {"a": entry(offsets=[8, 0])},
    "as data_offsets, got [0]": {"a": entry(offsets=[0])},
    "out of range": {"a": entry([2**38], [0, 2**40])},
    '"a" and "b" overlap': {"a": entry(), "b": entry([1], [4, 8])},
    "bytes 0 to 4 of the data": {"a": entry([1], [4, 8])},
    "the last 4 bytes": {"a": entry([1], [0, 4])},
    'a string as the metadata "step"': {"a": entry(), "__metadata__": {"step": 3}},
}


@pytest.mark.parametrize("reason", BAD_HEADERS)
def test_a_bad_header_is_explained(path, reason):
    write_raw(path, BAD_HEADERS[reason], bytes(8))
    assert_refused(path, reason)


def test_a_short_or_lying_file_is_explained(path):
    whole = saved_bytes({"a": samebits.ones(3)}, path)
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        assert_refused(path, "cut short")
    path.write_bytes(struct.pack("<Q", 2**63) + whole[8:])
    assert_refused(path, f"claims {2**63} bytes")


def test_other_formats_are_named(path):
    torch = pytest.importorskip("torch")
    for zipped in (True, False):
        torch.save({"a": torch.ones(2)}, path, _use_new_zipfile_serialization=zipped)
        assert_refused(path, "pickle, as torch.save writes")
    others = {
        "pickle": pickle.dumps({"a": 1}),
        "gzipped": gzip.compress(saved_bytes({}, path)),
        "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
        "no safetensors file": b"<!DOCTYPE html>",
    }
    for reason, contents in others.items():
        path.write_bytes(contents)
        assert_refused(path, reason)


@pytest.mark.parametrize(
    ("arguments", "error", "reason"),
    [
        ([samebits.nn.ReLU()], TypeError, "state_dict"),
        ([{"epoch": 3}], TypeError, "save_checkpoint"),
        ([{"a": np.ones(2)}], TypeError, "numpy.ndarray"),
        ([{3: samebits.ones(1)}], TypeError, "a string"),
        ([{"\ud800": samebits.ones(1)}], ValueError, "Unicode"),
        ([{"__metadata__": samebits.ones(1)}], ValueError, "reserves"),
        ([{"a": samebits.ones(1).expand(2**50)}], MemoryError, "save"),
        ([{}, {"step": 3}], TypeError, "a string"),
        ([{}, {"samebits.format": "1"}], ValueError, "reserved"),
    ],
)
def test_bad_arguments_leave_the_file_alone(path, arguments, error, reason):
    path.write_text("old")
    with pytest.raises(error, match=reason):
        samebits.save(arguments[0], path, *arguments[1:])
    assert path.read_text() == "old" and os.listdir(path.parent) == [path.name]


def test_the_systems_refusals_are_oserrors(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    targets = {tmp_path / "absent" / "file": FileNotFoundError, tmp_path: IsADirectoryError, tmp_path / "pipe": OSError}
    for target, error in targets.items():
        for call in (samebits.load, lambda target: samebits.save({}, target)):
            with pytest.raises(error) as refusal:
                call(target)
            assert refusal.value.filename == str(target)


def test_a_path_need_not_be_utf8(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9")
    samebits.save({"a": samebits.ones(1)}, path)
    assert list(samebits.load(path)) == ["a"]
    for read in (samebits.load, samebits.utils.data.read_idx):
        path.write_bytes(b"x")
        with pytest.raises(ValueError, match=r"caf\\xe9"):
            read(path)


@contextlib.contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("save", [samebits.save, samebits.save_checkpoint])
def test_running_out_of_room_keeps_the_old_file(path, save):
    save({"a": samebits.ones(3)}, path)
    old = path.read_bytes()
    with pytest.raises(OSError, match=path.name), room_for(10_000):
        save({"a": samebits.ones(10_000)}, path)
    assert path.read_bytes() == old and os.listdir(path.parent) == [path.name]
