#!/usr/bin/env bash
# Writes a folder with all that the checks on a GPU need of this project, so that the GPU's machine installs nothing.
# `make gpu-bundle` runs this.
#
#   scripts/gpu_bundle.sh FOLDER WHEEL
#
# There, with the Python version that the wheel is for: python3 FOLDER/scripts/check_gpu.py
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
readonly root folder=${1:?usage: scripts/gpu_bundle.sh FOLDER WHEEL} wheel=${2:?usage: scripts/gpu_bundle.sh FOLDER WHEEL}

fail() {
  echo "gpu_bundle: $*" >&2
  exit 1
}

[[ $# == 2 && -f $wheel ]] || fail "expected one wheel, got: ${*:2}"
[[ ! -e $folder ]] || fail "$folder exists already"
mkdir -p "$folder"
"$root/.venv/bin/python" -m zipfile --extract "$wheel" "$folder/python"
(cd "$root" && tar -c --exclude=__pycache__ scripts/check_gpu.py benchmarks/{gpu,jobs}.py \
  tests/python/{cuda_checks.py,cuda_large.py,cuda_stand_in.py,op_table}) | tar -x -C "$folder"
echo "$folder holds $(du -sh "$folder" | cut -f1). On the GPU's machine, run: python3 $folder/scripts/check_gpu.py"
