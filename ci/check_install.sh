#!/usr/bin/env bash
# Makes an sdist, builds a stub wheel from it, and runs that wheel far from the checkout.
# Needs the `lint` environment: see .ci/run.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Lightly optimized, which compiles in half the time.
F2CORE_NVCC=none CMAKE_ARGS="-DCMAKE_CXX_FLAGS_RELEASE=-Og" \
  python -m build --no-isolation --outdir "$work" . >"$work/log" 2>&1 ||
  { cat "$work/log"; exit 1; }
python -m venv "$work/venv"
"$work/venv/bin/pip" install --quiet --no-compile --constraint ci/constraints.txt "$work"/*.whl

cd "$work"
unset PYTHONPATH
ls venv/lib/*/site-packages/f2core/gpu/kernels/stub.ptx
ls "$(venv/bin/python -c 'import f2core; print(f2core.floats.get_include())')/f2core/sparse_mma.cuh"
venv/bin/f2core demo
if refusal=$(F2CORE_BACKEND=cuda venv/bin/f2core demo 2>&1); then
  echo "a stub build ran on the backend cuda" >&2
  exit 1
fi
grep "made without nvcc" <<<"$refusal"
