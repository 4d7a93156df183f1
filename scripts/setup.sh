#!/usr/bin/env bash
# Installs whatever is missing: Debian packages, and a Python environment in .venv.
#
#   scripts/setup.sh [torch] [test] [lint] [wheel] [cross] [conda] [older] [keras] [bench] [libraries]
#
# With no argument, only what the build and the examples need. `torch` and `test` bring PyTorch, and `cross` Clang
# and what it takes to build for AArch64 and run there. `conda` makes .venv/conda-forge, with conda-forge's newest
# compilers and libraries. `older` makes a second Python environment, with the oldest PyTorch that the bridge supports,
# and `keras` another, .venv/tensorflow, with TensorFlow and Keras. `bench` makes .venv/peers, with JAX, OpenBLAS,
# MKL and llama.cpp. `libraries` makes .venv/libraries, which adds libraries built on PyTorch to what .venv has.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly venv=$PWD/.venv
readonly python=$venv/bin/python
declare -rA debian_packages=(
  [build]="ca-certificates ccache cmake dataset-fashion-mnist g++ libfmt-dev libhwy-dev libxbyak-dev libxxhash-dev
           libzstd-dev ninja-build nlohmann-json3-dev python3-dev python3-venv zlib1g-dev"
  [test]="libgtest-dev libmpfr-dev librandom123-dev openmpi-bin iproute2"
  [torch]="ca-certificates"
  [wheel]="git"
  [conda]="ca-certificates"
  [older]="ca-certificates"
  [keras]="ca-certificates"
  [bench]="ca-certificates"
  [libraries]="ca-certificates"
  [cross]="clang g++-aarch64-linux-gnu libclang-rt-dev qemu-user"
  [lint]="clang clang-format clang-tidy libgtest-dev libmpfr-dev librandom123-dev"
)

has() { command -v "$1" >/dev/null; }

fail() {
  echo "setup: $*" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_debian_packages() {
  if ! has dpkg-query; then
    echo "setup: this is not Debian, so install the equivalents of these yourself: $*" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2>/dev/null) == *ii* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || has sudo || fail "sudo is missing; as root, run: apt-get install ${missing[*]}"
  echo "setup: installing ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

create_environment() {
  [[ -x $python ]] && "$python" -c 'import importlib.util as u; exit(not u.find_spec("pip"))' && return
  [[ ! -e $venv ]] || fail "$venv has no working Python with pip: remove it and try again"
  echo "setup: creating .venv"
  trap 'rm -rf "$venv"' EXIT
  if has micromamba; then
    micromamba create -y -q -p "$venv" -c conda-forge python=3.13 pip numpy
  elif has dpkg-query; then
    /usr/bin/python3 -m venv "$venv" # the Python whose headers python3-dev holds
  else
    python3 -m venv "$venv"
  fi
  trap - EXIT
}

# install_into PYTHON ARGUMENT...
# uv installs PyTorch's several GB in a fraction of pip's time, and links a second environment to the same files.
install_into() {
  [[ -x $venv/bin/uv ]] || PIP_ROOT_USER_ACTION=ignore "$python" -m pip install -q uv
  "$venv/bin/uv" pip install -q --system-certs --python "$@"
}

# A copy of each requirements file, kept in the environment, says that it has been installed.
install_python_packages() {
  local requirements=scripts/requirements-$1.txt
  local stamp=$venv/.samebits-requirements-$1.txt
  [[ -f $requirements ]] && ! cmp -s "$requirements" "$stamp" || return 0
  echo "setup: installing $requirements"
  install_into "$python" -r "$requirements"
  cp "$requirements" "$stamp"
}

# Unpacked beside the Python environment, which needs no root and leaves the system with one architecture.
unpack_aarch64_libraries() (
  [[ -d $venv/aarch64 ]] && return
  has apt-get || fail "building for AArch64 needs Debian's packages"
  echo "setup: unpacking the AArch64 libraries"
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  cd "$work"
  mkdir -p lists/partial
  options=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "APT::Sandbox::User=$(id -un)"
           -o "Dir::State::Lists=$work/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$work")
  apt-get "${options[@]}" update
  fmt=$(apt-cache "${options[@]}" depends libfmt-dev | grep -om 1 'libfmt[0-9][0-9]*')
  apt-get "${options[@]}" download "$fmt" libfmt-dev libzstd-dev zlib1g-dev
  for package in *.deb; do dpkg-deb --extract "$package" unpacked; done
  mv unpacked "$venv/aarch64"
)

# No version is pinned, as the point is to meet new ones. Remove the folder to get the newest again.
create_conda_environment() {
  local conda=$venv/conda-forge packages=(clangxx fmt gxx libhwy nlohmann_json xxhash zlib zstd)
  [[ $(uname -m) != x86_64 ]] || packages+=(xbyak)
  [[ $(cat "$conda/complete" 2>/dev/null) == "${packages[*]}" ]] && return
  has micromamba || fail "building with conda-forge's compilers and libraries needs micromamba on the PATH: see" \
                         "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
  echo "setup: creating .venv/conda-forge"
  rm -rf "$conda"
  micromamba create -y -q -p "$conda" --override-channels -c conda-forge "${packages[@]}"
  echo "${packages[*]}" >"$conda/complete"
}

create_older_environment() {
  local older=$PWD/.venv-older-torch packages=('torch==2.10.*' numpy pytest rich)
  [[ $(cat "$older/complete" 2>/dev/null) == "${packages[*]}" ]] && return
  echo "setup: creating .venv-older-torch"
  rm -rf "$older"
  "$python" -m venv --without-pip "$older"
  install_into "$older/bin/python" "${packages[@]}"
  echo "${packages[*]}" >"$older/complete"
}

# An environment of its own, so that TensorFlow's requirements cannot change the NumPy under PyTorch. It
# cannot be imported beside NumPy 2.6.
create_keras_environment() {
  local keras=$venv/tensorflow packages=('tensorflow>=2.22' 'keras>=3.16' 'numpy<2.6' rich)
  [[ $(uname -m) != x86_64 ]] || packages[0]=${packages[0]/>=/-cpu>=}
  [[ $(cat "$keras/complete" 2>/dev/null) == "${packages[*]}" ]] && return
  echo "setup: creating .venv/tensorflow"
  "$python" -m venv --without-pip "$keras"
  install_into "$keras/bin/python" "${packages[@]}"
  echo "$PWD/python" >"$("$keras/bin/python" -c 'import site; print(site.getsitepackages()[0])')/samebits-dev.pth"
  echo "${packages[*]}" >"$keras/complete"
}

create_peers_environment() {
  local peers=$venv/peers requirements=scripts/requirements-peers.txt
  cmp -s "$requirements" "$peers/complete" && return
  echo "setup: creating .venv/peers"
  "$python" -m venv --without-pip "$peers"
  install_into "$peers/bin/python" -r "$requirements"
  # PyTorch can use it in place of MKL, and it shares PyTorch's OpenMP threads.
  if has micromamba && [[ -d $venv/conda-meta && ! -d $peers/openblas/conda-meta ]]; then
    micromamba create -y -q -p "$peers/openblas" -c conda-forge 'libopenblas=0.3.34=*openmp*'
  fi
  if has micromamba && [[ ! -d $peers/llama.cpp/conda-meta ]]; then
    micromamba create -y -q -p "$peers/llama.cpp" -c conda-forge 'llama.cpp=*=cpu*'
  fi
  cp "$requirements" "$peers/complete"
}

# It sees .venv's packages, and pip, unlike uv, then takes PyTorch for installed.
create_libraries_environment() {
  local libraries=$venv/libraries requirements=scripts/requirements-libraries.txt
  local where='import sysconfig; print(sysconfig.get_path("purelib"))'
  cmp -s "$requirements" "$libraries/complete" && return
  echo "setup: creating .venv/libraries"
  "$python" -m venv --without-pip "$libraries"
  printf '%s\n' "$("$python" -c "$where")" "$PWD/python" >"$("$libraries/bin/python" -c "$where")/samebits-dev.pth"
  PIP_ROOT_USER_ACTION=ignore "$libraries/bin/python" -m pip install -q -r "$requirements"
  cp "$requirements" "$libraries/complete"
}

# The development build leaves its module in python/samebits, so the environment imports the package from there.
link_package() {
  local site older
  site=$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  echo "$PWD/python" >"$site/samebits-dev.pth"
  # torch.compile finds its back ends, and pytest its plugins, among the entry points of installed distributions.
  mkdir -p "$site/samebits_dev-0.dist-info"
  printf 'Metadata-Version: 2.1\nName: samebits-dev\nVersion: 0\n' >"$site/samebits_dev-0.dist-info/METADATA"
  printf '[torch_dynamo_backends]\nsamebits = samebits.torch:compile_graph\n[pytest11]\nsamebits = samebits.pytest_plugin\n' \
    >"$site/samebits_dev-0.dist-info/entry_points.txt"
  for older in .venv-older-torch/lib/*/site-packages; do
    [[ ! -d $older ]] || cp -r "$site"/samebits[-_]dev* "$older"
  done
  cat >"$venv/bin/samebits" <<SCRIPT
#!/bin/sh
exec "$python" -P -m samebits "\$@"
SCRIPT
  chmod +x "$venv/bin/samebits"
}

groups=(build "$@")
packages=""
for group in "${groups[@]}"; do
  [[ -v debian_packages[$group] ]] || fail "unknown argument '$group'; expected one of ${!debian_packages[*]}"
  packages+=" ${debian_packages[$group]}"
done
mapfile -t wanted < <(xargs -n 1 <<<"$packages" | sort -u)

install_debian_packages "${wanted[@]}"
create_environment
for group in "${groups[@]}"; do [[ $group == libraries ]] || install_python_packages "$group"; done
[[ " $* " != *" cross "* ]] || unpack_aarch64_libraries
[[ " $* " != *" conda "* ]] || create_conda_environment
[[ " $* " != *" older "* ]] || create_older_environment
[[ " $* " != *" keras "* ]] || create_keras_environment
[[ " $* " != *" bench "* ]] || create_peers_environment
[[ " $* " != *" libraries "* ]] || create_libraries_environment
link_package
