#!/usr/bin/env bash
# Sets up an environment with the MONAI Deploy App SDK, and runs the applications' tests in it.
#
#   scripts/test_deploy.sh [PYTEST OPTIONS]
#
# The SDK needs Python 3.13. The environment is $DEPLOY_ENV, by default .venv/deploy, and is kept
# for the next run.
set -euo pipefail
cd "$(dirname "$0")/.."
place=${DEPLOY_ENV:-.venv/deploy}

if ! command -v dciodvfy >/dev/null; then
  echo "error: the DICOM validator dciodvfy is missing. Install dicom3tools." >&2
  exit 1
fi

[ -x "$place/bin/python" ] || python3.13 -m venv "$place"
python=$place/bin/python
"$python" -m pip install --quiet pytest pytest-xdist hypothesis -e '.[deploy]'

"$python" -m pytest -n 0 tests/deploy "$@"
