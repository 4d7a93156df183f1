#!/usr/bin/env bash
# Builds the source distribution, and from that a wheel which holds the libraries it needs. `make wheel` runs this.
#
#   scripts/wheel.sh FOLDER [PYTHON]
#
# The wheel is for the version of PYTHON, by default that of .venv.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
readonly root folder=${1:?usage: scripts/wheel.sh FOLDER [PYTHON]} tools=$root/.venv/bin
readonly python=${2:-$tools/python}
export CXX=${CXX:-c++} # CMake's default, where Python would name its own compiler and miss in ccache

fail() {
  echo "wheel: $*" >&2
  exit 1
}

[[ -x $tools/auditwheel ]] || fail "the tools are missing: run scripts/setup.sh wheel"
"$python" -c '' || fail "there is no working Python at '$python': give the full path of one"
command -v dpkg-query >/dev/null || fail "the licence notices of the bundled libraries are taken from Debian's packages"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$tools/python" -m build --quiet --sdist --outdir "$work" "$root"
"$tools/python" -m pip --python "$(command -v "$python")" wheel --no-deps --no-cache-dir --wheel-dir "$work" "$work"/*.tar.gz
PATH=$tools:$PATH "$tools/python" -m auditwheel repair --wheel-dir "$folder" "$work"/*.whl
mv "$work"/*.tar.gz "$folder"
ls "$folder"/samebits-*
