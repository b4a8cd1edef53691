#!/usr/bin/env bash
# All that can be checked without downloading nixpkgs. Needs nix, statix and deadnix.
set -euo pipefail
cd "$(dirname "$0")/.."

nix-instantiate --parse flake.nix ci/nix/*.nix >/dev/null
statix check flake.nix
statix check ci/nix
deadnix --fail flake.nix ci/nix

# A lock that does not match the flake makes Nix resolve the input again, even with --offline.
# With no network, that fails.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp flake.nix flake.lock "$work"
unshare --map-root-user --net nix --extra-experimental-features "nix-command flakes" \
  --option build-users-group "" --store "$work.store" \
  flake metadata --offline --no-update-lock-file "path:$work"
rm -rf "$work.store"
