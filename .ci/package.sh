#!/usr/bin/env bash
# Installs Offshoot outside the checkout in the two ways that people do, and runs the demo from each.
# Then installs it in a TypeScript project, which compiles and runs the examples.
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

check_library() (
  version() { node -p "const all = require('$checkout/package.json'); all.dependencies['$1'] ?? all.devDependencies['$1']"; }
  mkdir "$scratch/project" && cd "$scratch/project"
  echo '{ "private": true, "type": "module" }' >package.json
  npm install --loglevel error --no-audit --no-fund "$1" \
    $(for name in zod typescript @types/node @ai-sdk/anthropic; do echo "$name@$(version $name)"; done)
  cp "$checkout"/examples/*.ts "$checkout"/test/library/types/*.ts .
  for skip in true false; do
    npx tsc --strict --target es2023 --module nodenext --types node --skipLibCheck $skip --outDir out ./*.ts
  done
  for example in "$checkout"/examples/*.ts; do
    TMPDIR=$scratch OFFSHOOT_HOME=$PWD/home OFFSHOOT_MODEL='' node "out/$(basename "$example" .ts).js" >/dev/null
  done
  echo "The examples compile and run in a project that installs the tarball."
)

tarball=$scratch/$(cd "$checkout" && npm pack --silent --pack-destination "$scratch" | tail -n 1)
check tarball "$tarball"
check repository --install-links "git+file://$checkout"
check_library "$tarball"
