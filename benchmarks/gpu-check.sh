#!/usr/bin/env bash
# The GPU tests and benchmarks. It installs nothing: $PYTHON must have sparring's dependencies, the extra `cuda`,
# pytest, pytest-xdist and hypothesis.
set -euo pipefail
cd "$(dirname "$0")/.."
exec "${PYTHON:-python3}" -m benchmarks.gpu_check "$@"
