#!/usr/bin/env bash
# Installs Offshoot outside the checkout in the two ways that people do, and runs the demo from each.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

check() {
  local prefix=$scratch/$1
  (cd "$scratch" && npm install --global --prefix "$prefix" --loglevel error "${@:2}")
  (cd "$scratch" && TMPDIR=$scratch OFFSHOOT_HOME=$prefix/home "$prefix/bin/offshoot" demo) >"$scratch/demo.txt" ||
    { cat "$scratch/demo.txt"; return 1; }
  grep -q '^Merged .* into main' "$scratch/demo.txt"
  echo "The demo runs when installed from the $1."
}

tarball=$scratch/$(cd "$checkout" && npm pack --silent --pack-destination "$scratch" | tail -n 1)
check tarball "$tarball"
check repository --install-links "git+file://$checkout"
