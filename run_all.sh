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
    for candidate in ${PYTHON:+"$PYTHON"} python3.11 python3 python; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "Error: hsilib needs Python 3.11 or later. Install it, or set PYTHON to its path." >&2
    return 2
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
        "$venv/bin/python" -m pip install --quiet --constraint "$root/requirements.lock" --editable "${root}[dev]"
        echo "$wanted" >"$venv/installed"
    fi
}

install 9>"$root/.venv.lock"
export HSILIB_ROOT=$root PATH=$venv/bin:$PATH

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
