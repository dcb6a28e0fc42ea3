# Sourced by the other scripts. make_environment [extra...] makes .venv or brings it up to date.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

# The extra whose CuPy fits the NVIDIA driver; nothing without a driver.
cuda_extra() {
  local major
  major=$(nvidia-smi 2>/dev/null | sed -n 's/.*CUDA[A-Z ]* Version: *\([0-9][0-9]*\).*/\1/p') || true
  if ((${major:-0} >= 13)); then
    echo cuda13
  elif ((${major:-0} == 12)); then
    echo cuda12
  elif [[ -n $major ]]; then
    echo "The NVIDIA driver has CUDA $major, and gpuclust needs 12; using the CPU." >&2
  fi
}

make_environment() {
  local python=${PYTHON:-python3} cuda extras stamp
  cuda=$(cuda_extra)
  # A GPU's CuPy has NVRTC too, and two CuPy packages break each other.
  [[ -z $cuda ]] || set -- "${@/nvrtc/}" "$cuda"
  extras=$(echo "$@" | xargs | tr ' ' ,)
  stamp=$venv/.installed-$(echo "$root $extras" | cat - "$root/pyproject.toml" | cksum | cut -d' ' -f1)
  [[ ! -e $stamp ]] || return 0

  if [[ ! -x $venv/bin/pip ]]; then
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
      echo "gpuclust needs Python 3.11 or later; name one with PYTHON=/path/to/python" >&2
      return 1
    fi
    "$python" -m venv "$venv"
  fi
  echo "Installing gpuclust${extras:+ with $extras} into $venv" >&2
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
    --editable "$root${extras:+[$extras]}" >&2
  touch "$stamp"
}
