#!/usr/bin/env bash
# Run the file and command tests on Windows' Python, under Wine: tests/on_wine.sh FOLDER [PYTEST ARGUMENTS]
# FOLDER is made on the first run, and reused. It needs micromamba, and Debian's wine, wine64 and
# gcc-mingw-w64-x86-64-win32.
set -euo pipefail
folder=$(realpath -m "$1")
shift
cd "$(dirname "$0")/.."
export WINEPREFIX="$folder/wine" WINEDEBUG=-all
# Wine's own C runtime lacks functions that numpy calls.
export WINEDLLOVERRIDES="ucrtbase=n,b"

if [ ! -e "$folder/ready" ]; then
    micromamba create -qy -p "$folder/python" --platform win-64 -c conda-forge python=3.15 pip
    rm "$folder/python/DLLs/_wmi.pyd" # It calls a function that Wine 8 lacks.
    wine winecfg -v win10
    # Libraries in Rust take their random numbers from one that it lacks too.
    x86_64-w64-mingw32-gcc -shared -x c - -ladvapi32 \
        -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll" <<'END'
char SystemFunction036(void *, unsigned long);
__declspec(dllexport) int ProcessPrng(void *to, unsigned long long n) { return SystemFunction036(to, n); }
END
    # This pip resolves for Linux, so the packages that only Windows needs are named.
    python3 -m pip install -q --target "$folder/python/Lib/site-packages" --platform win_amd64 \
        --python-version 3.15 --only-binary=:all: --ignore-requires-python \
        ".[excel,rds]" colorama tzdata pytest hypothesis
    rm -r "$folder"/python/Lib/site-packages/cwmglm_cli*
    touch "$folder/ready"
fi

[ $# -gt 0 ] || set -- tests/files tests/cli tests/missing/test_command.py tests/figures/test_report.py
# Wine's Python needs pipes for its standard streams.
PYTHONPATH="Z:$PWD" wine "$folder/python/python.exe" -m pytest -q -p no:cacheprovider "$@" </dev/null 2>&1 | cat
