#!/usr/bin/env bash
# Run the tests with the oldest release of each dependency that pyproject.toml allows. It needs uv.
set -euo pipefail
cd "$(dirname "$0")/.."
environment=$(mktemp -d)
trap 'rm -rf "$environment"' EXIT
uv venv -q --python 3.15 "$environment"
export VIRTUAL_ENV="$environment"
uv pip install -q --resolution lowest-direct -r pyproject.toml --extra excel --extra rds --extra dask .
uv pip install -q hypothesis pytest pytest-xdist statsmodels
PATH="$environment/bin:$PATH" pytest -n auto "$@"
