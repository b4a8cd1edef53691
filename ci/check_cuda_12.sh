#!/usr/bin/env bash
# Compiles the kernels with the older compilers that many clusters run. Needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."

compile() {
  local version=$1 prefix=$PWD/build/cuda-$1
  shift
  [ -x "$prefix/bin/nvcc" ] ||
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge \
      cuda-nvcc-tools cuda-nvcc-dev_linux-64 cuda-cudart-dev "cuda-version=$version"
  F2CORE_NVCC=$prefix/bin/nvcc python ci/build_kernels.py "$prefix/kernels" --only "$@" >/dev/null
  echo "nvcc $version:" "$prefix"/kernels/*.cubin | sed "s|$prefix/kernels/||g"
}

compile 12.8 sm_90a # its ptxas is quick to serialize wgmma, which fails the build
compile 12.4 sm_90 sm_90a # it lacks the ordered sparse instructions
