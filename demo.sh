#!/usr/bin/env bash
# Sets up, builds, and runs `f2core demo`. See --help.
exec "${PYTHON:-python3}" "$(dirname "$(readlink -f "$0")")/ci/bootstrap.py" run -m f2core demo "$@"
