#!/usr/bin/env bash
# The GPU tests and benchmarks. It installs nothing: $PYTHON must already have the extras `dev` and `cuda`.
set -euo pipefail
cd "$(dirname "$0")/.."
PYTHON=${PYTHON:-python3}

"$PYTHON" -c "import sys, torch; sys.exit(None if torch.cuda.is_available() else 'torch sees no CUDA device')"
"$PYTHON" -m pytest --quiet --tb=short --numprocesses auto --maxprocesses 6 tests/test_gpu.py
"$PYTHON" -m benchmarks gpu "$@"
