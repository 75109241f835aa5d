#!/usr/bin/env bash
# The GPU tests and benchmarks, from a plain copy of the repository. It never uses the network: it says which packages
# $PYTHON lacks, and `--wheels FOLDER` installs them from there.
exec "${PYTHON:-python3}" "$(dirname "$0")/gpu_packages.py" "$@"
