"""The checksums that tell a damaged file from a sound one."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np


def json_checksum(values: Mapping[str, Any]) -> int:
    """Of the values alone, so line endings and indentation may change."""
    return zlib.crc32(json.dumps(values, sort_keys=True).encode())


def array_checksum(array: np.ndarray) -> int:
    return zlib.crc32(array.reshape(-1).view(np.uint8).data, zlib.crc32(f"{array.dtype}{array.shape}".encode()))
