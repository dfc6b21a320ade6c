"""Which images are worth comparing: those that share landmarks. Found by hashing, not by trying every pair."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from pwd_data.checking.landmarks import CODE_BITS

_MAX_DISTANCE = 22  # bits in which the codes of one spot may differ

_ROUNDS = 60
_MIN_VOTES = 18  # a pair of landmarks casts 2 at the greatest distance, and one more for each bit nearer
_PARTNERS = 24  # for each image, which keeps the work linear however many images look alike
_MOST_PAIRS = 8_000_000  # that have votes; past this the weaker half goes, which bounds the memory
_CHUNK = 2**20


def candidate_pairs(codes: np.ndarray, owners: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """(n, 2) image indices, in order. Takes every landmark's code and image, and each image's frame.

    Images of one frame have known positions relative to each other, so they are never paired.
    """
    rng = np.random.default_rng(0)
    votes = sparse.csr_array((len(frames), len(frames)), dtype=np.int32)
    last_met = np.full(len(codes), -1, np.int32)
    for _ in range(_ROUNDS if len(codes) else 0):
        ballots = []
        for earlier, later, distance in _alike_landmarks(codes, rng):
            first, second = owners[earlier], owners[later]
            # One chance likeness that turns up round after round must not vote again.
            wanted = (last_met[earlier] != later) & (frames[first] != frames[second])
            last_met[earlier] = later
            ballots.append(np.array([_MAX_DISTANCE + 2 - distance, first, second], np.int32)[:, wanted])
        weights, *images = np.concatenate(ballots, axis=1)
        votes += sparse.coo_array((weights, images), votes.shape)
        while votes.nnz > _MOST_PAIRS:
            _drop_below(votes, np.median(votes.data) + 1)
    _drop_below(votes, _MIN_VOTES)
    both_ways = (votes + votes.T).tocoo()
    (image, partner), count = both_ways.coords, both_ways.data
    order = np.lexsort((-count, image))
    rank = np.arange(len(order)) - np.searchsorted(image[order], image[order])
    best = order[rank < _PARTNERS]
    return np.unique(np.sort(np.column_stack([image[best], partner[best]]), axis=1), axis=0)


def _drop_below(votes: sparse.csr_array, least: float) -> None:
    votes.data[votes.data < least] = 0
    votes.eliminate_zeros()


def _alike_landmarks(codes: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Pairs of landmarks that agree on a random choice of bits and nearly so on the rest: indices, and distances."""
    index_bits = len(codes).bit_length()
    # More landmarks need more bits to tell them apart; neighbouring bits of a code often agree, hence the factor.
    chosen = rng.permutation(CODE_BITS) < math.ceil(1.25 * index_bits)
    mask, mixers = np.packbits(chosen).view(np.uint64), rng.integers(2**63, size=2, dtype=np.uint64) * 2 + 1
    # Chance likenesses grow faster than the landmarks, unless each doubling past a million allows one bit less.
    farthest = _MAX_DISTANCE - max(0, index_bits - 20)
    low = np.uint64(2**index_bits - 1)
    shuffle = rng.integers(low, dtype=np.uint64, endpoint=True)  # so that ties meet other neighbours each round

    # One number holds a landmark's hash and its index, so a plain sort brings equal hashes together.
    keys = np.arange(len(codes), dtype=np.uint64)
    for start in range(0, len(keys), _CHUNK):
        part = np.s_[start : start + _CHUNK]
        bits = codes[part] & mask
        bits = (bits ^ bits >> 32) * mixers
        keys[part] ^= shuffle | (bits[:, 0] + bits[:, 1]) & ~low
    keys.sort()

    for start in range(0, len(keys), _CHUNK):
        run = keys[start : start + _CHUNK + 1]
        tied = np.flatnonzero(run[:-1] ^ run[1:] <= low)
        pairs = np.sort((run[np.array([tied, tied + 1])] & low ^ shuffle).astype(np.int64), axis=0)
        halves = np.bitwise_count(codes.take(pairs[0], axis=0) ^ codes.take(pairs[1], axis=0))
        distance = halves[:, 0] + halves[:, 1]
        yield np.vstack([pairs, distance])[:, distance <= farthest]
