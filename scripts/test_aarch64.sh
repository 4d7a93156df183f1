#!/usr/bin/env bash
# Builds the AArch64 wheel, and checks under qemu-user that it gives this machine's digests. `make test-aarch64` runs this.
#
#   scripts/test_aarch64.sh [environment] [wheel] [test]
#
# With no argument it does all three. The environment, in .venv/aarch64-python, has conda-forge's AArch64 Python and the
# AArch64 wheels of the versions of PyTorch, torchvision and NumPy that .venv/libraries has.
set -euo pipefail
cd "$(dirname "$0")/.."
readonly venv=${SAMEBITS_VENV:-$PWD/.venv}
readonly host=$venv/libraries/bin/python prefix=$venv/aarch64-python
readonly python=$prefix/bin/emulated-python

install() {
  "$venv/bin/uv" pip install -q --system-certs --python "$host" --python-version 3.13 \
    --python-platform aarch64-manylinux_2_28 --target "$prefix/lib/python3.13/site-packages" "$@"
}

# The emulator looks for each absolute path under this folder first. PyTorch reads what the processor is from these
# files, and crashes on the host's, which describe an x86.
describe_processor() {
  local root=$prefix/root processor registers=sys/devices/system/cpu/cpu0/regs/identification
  mkdir -p "$root/proc" "$root/$registers"
  ln -sfn /usr/aarch64-linux-gnu/lib "$root/lib"
  echo 0x00000000413fd0c1 >"$root/$registers/midr_el1"
  for processor in $(seq 0 $(($(nproc --all) - 1))); do
    printf '%s\t: %s\n' processor "$processor" Features 'fp asimd' 'CPU implementer' 0x41 'CPU architecture' 8 \
      'CPU variant' 0x3 'CPU part' 0xd0c 'CPU revision' 1
    echo
  done >"$root/proc/cpuinfo"
}

install_python() {
  local packages
  packages=$("$host" -c 'from importlib.metadata import version
print(*(name + "==" + version(name) for name in ["numpy", "torch", "torchvision", "nanobind", "rich"]))')
  [[ $(cat "$prefix/complete" 2>/dev/null) != "$packages" ]] || return 0
  command -v micromamba >/dev/null || { echo "test-aarch64: an AArch64 Python needs micromamba on the PATH" >&2; exit 1; }
  rm -rf "$prefix"
  CONDA_OVERRIDE_GLIBC=2.28 micromamba create -y -q -p "$prefix" --platform linux-aarch64 --no-pyc \
    --override-channels -c conda-forge python=3.13 libstdcxx zlib zstd
  # shellcheck disable=SC2086
  install $packages scikit-build-core
  echo "$packages" >"$prefix/complete"
}

environment() {
  install_python
  describe_processor
  # Python takes this script for its own executable, so it can start children although the kernel runs no AArch64 program.
  cat >"$python" <<SCRIPT
#!/bin/sh
exec qemu-aarch64 -cpu neoverse-n1 -L "$prefix/root" -0 "$python" \\
  -E "LD_LIBRARY_PATH=$prefix/lib:$venv/aarch64/usr/lib/aarch64-linux-gnu" "$prefix/bin/python3.13" "\$@"
SCRIPT
  chmod +x "$python"
}

# Only Python is emulated. CMake and the cross-compiler, which it starts, run at full speed.
wheel() {
  rm -rf build/aarch64-wheel
  CMAKE_ARGS="-DCMAKE_TOOLCHAIN_FILE=$PWD/cmake/Aarch64.cmake -DCMAKE_PREFIX_PATH=$prefix" \
    "$python" -c 'from scikit_build_core.build import build_wheel; build_wheel("build/aarch64-wheel")'
  install --reinstall --no-deps build/aarch64-wheel/*.whl
}

test() {
  SAMEBITS_AARCH64_PYTHON=$python "$host" -m pytest -q -m aarch64 tests/python/process
}

(($#)) || set -- environment wheel test
for step in "$@"; do
  case $step in
    environment | wheel | test) "$step" ;;
    *) echo "test-aarch64: unknown step '$step'; expected environment, wheel or test" >&2 && exit 2 ;;
  esac
done
