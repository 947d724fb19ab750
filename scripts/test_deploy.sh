#!/usr/bin/env bash
# Sets up an environment with the MONAI Deploy App SDK, and runs the applications' tests in it.
#
#   scripts/test_deploy.sh [--fresh] [PYTEST OPTIONS]
#
# The environment is $DEPLOY_ENV, by default .venv/deploy, and is kept for the next run. It borrows
# the packages of $BORROW_ENV, by default .venv, without changing them. --fresh borrows nothing.
set -euo pipefail
cd "$(dirname "$0")/.."
place=${DEPLOY_ENV:-.venv/deploy}
lender=${BORROW_ENV:-.venv}/bin/python

if ! command -v dciodvfy >/dev/null; then
  echo "error: the DICOM validator dciodvfy is missing. Install dicom3tools." >&2
  exit 1
fi

[ -x "$place/bin/python" ] || python3 -m venv "$place"
python=$place/bin/python
packages='import sysconfig; print(sysconfig.get_path("purelib"))'
own=$("$python" -c "$packages")
rm -f "$own/borrowed.pth"
if [ "${1:-}" = --fresh ]; then
  shift
elif [ -x "$lender" ]; then
  # The SDK installs into MONAI's own folder, so that one package cannot be borrowed.
  monai=$("$lender" -c 'from importlib.metadata import version; print(version("monai"))')
  "$python" -m pip install --quiet --no-deps "monai==$monai"
  "$lender" -c "$packages" >"$own/borrowed.pth"
fi
"$python" -m pip install --quiet torch==2.13.0 pytest pytest-xdist hypothesis -e '.[deploy]'

"$python" -m pytest -n 0 tests/deploy "$@"
