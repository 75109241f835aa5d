"""A text as numbers, for a game that shows its player nothing else."""

from hashlib import blake2b
from zlib import crc32

import numpy as np

BUCKETS = 512


def text_features(text: str) -> np.ndarray:
    """Each character marks a bucket that its line and column choose too, so that like texts get like numbers.

    Buckets collide, so four more numbers hold a 64-bit digest, by which different texts differ.
    """
    places = [
        crc32(f"{row} {column} {character}".encode()) % BUCKETS
        for row, line in enumerate(text.splitlines())
        for column, character in enumerate(line)
    ]
    digest = np.frombuffer(blake2b(text.encode(), digest_size=8).digest(), "<u2") / 2**16
    return np.concatenate([np.bincount(places, minlength=BUCKETS), digest], dtype=np.float32)
