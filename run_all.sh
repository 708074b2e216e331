#!/usr/bin/env bash
# Regenerate every table and figure. It makes .venv first, if needed.
#
#   ./run_all.sh [OPTIONS]   hsilib reproduce; see ./run_all.sh --help
#   ./run_all.sh --test      lint, types, tests, and every notebook in the quick profile
#   ./run_all.sh --lab       open JupyterLab at the first lesson
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$root/.venv

find_python() {
    for candidate in ${PYTHON:+"$PYTHON"} python3.11 python3.12 python3.13 python3 python; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "Error: hsilib needs Python 3.11 or later. Install it, or set PYTHON to its path." >&2
    return 2
}

explain_failure() {
    cat >&2 <<MESSAGE
Error: the installation failed, with $("$venv/bin/python" -V) on $(uname -sm). pip gives the cause above.
If that is the network or the disk, mend it and call ./run_all.sh again.
If pip found no matching version, the versions in requirements.lock have no wheel for this Python or this machine:
  - With the newest Python, remove .venv and use 3.11:  PYTHON=python3.11 ./run_all.sh
  - On an Intel Mac, for which PyPI has no recent torch, run it in a Linux container, or use Binder or Colab:
      docker run --rm -it -v "\$PWD:/hsilib" -w /hsilib python:3.11 ./run_all.sh
MESSAGE
    exit 2
}

# The stamp is written last, so an interrupted install starts again. So does one that was moved, or is out of date.
install() {
    local python wanted
    python=$(find_python)
    wanted="$root $(cat "$root/pyproject.toml" "$root/requirements.lock" | cksum)"
    "$python" -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)' # held until descriptor 9 closes
    if [ "$(cat "$venv/installed" 2>/dev/null)" != "$wanted" ]; then
        echo "Installing hsilib into .venv. This takes a few minutes, once." >&2
        "$python" -m venv "$venv"
        # Without a wheel, pip would spend an hour on a source build. Modules are compiled when they are first used.
        "$venv/bin/python" -m pip install --quiet --no-compile --constraint "$root/requirements.lock" \
            --only-binary torch,numpy,scipy,pandas,matplotlib,scikit-learn,scikit-image,h5py,rasterio,pyogrio,shapely \
            --editable "${root}[dev]" || explain_failure
        echo "$wanted" >"$venv/installed"
    fi
}

install 9>"$root/.venv.lock"
export HSILIB_ROOT=$root PATH=$venv/bin:$PATH
unset PYTHONDONTWRITEBYTECODE # many containers set it, and every notebook and worker would then compile torch anew

case "${1:-}" in
--test)
    shift
    cd "$root"
    python -m ruff check .
    python -m ruff format --check .
    python -m mypy
    python -m hsilib reproduce --profile quick
    OMP_NUM_THREADS=1 exec python -m pytest --numprocesses auto --maxprocesses 4 "$@"
    ;;
--lab)
    shift
    cd "$root"
    exec python -m jupyterlab notebooks/00_start_here.ipynb --ServerApp.root_dir="$root" "$@"
    ;;
*)
    exec python -m hsilib reproduce "$@"
    ;;
esac
