"""The random words and uniform numbers of docs/reference/numerics.md, written in NumPy."""

import numpy as np

LOW = 0xFFFFFFFF
COUNT = 1003


def philox(counter, key):
    """Philox4x32-10 on four arrays of counter words."""
    c0, c1, c2, c3 = np.broadcast_arrays(*(np.asarray(word, np.uint64) for word in counter))
    k0, k1 = key & LOW, key >> 32
    for _ in range(10):
        first, second = c0 * 0xD2511F53, c2 * 0xCD9E8D57
        c0, c1, c2, c3 = (second >> 32) ^ c1 ^ k0, second & LOW, (first >> 32) ^ c3 ^ k1, first & LOW
        k0, k1 = (k0 + 0x9E3779B9) & LOW, (k1 + 0xBB67AE85) & LOW
    return np.stack([c0, c1, c2, c3], axis=-1)


def words(key, draw, count=COUNT):
    return philox((np.arange(count // 4 + 1), [0], [draw & LOW], [draw >> 32]), key).reshape(-1)[:count]


def double_words(key, draw, count=COUNT):
    single = words(key, draw, 2 * count)
    return single[::2] | single[1::2] << 32


def uniform32(key, draw, count=COUNT):
    return (words(key, draw, count) >> 8).astype(np.float32) / 2**24


def uniform64(key, draw, count=COUNT):
    return (double_words(key, draw, count) >> 11).astype(np.float64) / 2**53


def chance(key, draw, p, count=COUNT):
    """The words count as signed, so the lowest are those from 2**31 on."""
    return words(key, draw, count) ^ 2**31 < int(p * 2**32)


def forked(key, *path):
    for step in path:
        block = philox(([step & LOW], [0], [step >> 32 & LOW], [LOW]), key)[0]
        key = int(block[0]) | int(block[1]) << 32
    return key
