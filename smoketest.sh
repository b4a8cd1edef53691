#!/usr/bin/env bash
# Sets up, builds, and runs the tests and examples. See --help.
exec "${PYTHON:-python3}" "$(dirname "$(readlink -f "$0")")/ci/bootstrap.py" test -m ci.harness "$@"
