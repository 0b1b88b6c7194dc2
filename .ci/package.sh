#!/usr/bin/env bash
# Installs Offshoot outside the checkout in the two ways that people do, and runs the demo from each, on Node 22 and 24 too.
# Then installs it in a TypeScript project, which compiles and runs the examples.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

demo() {
  TMPDIR=$scratch OFFSHOOT_HOME=$(mktemp -d -p "$scratch") "$scratch/$1/bin/offshoot" demo >demo.txt ||
    { cat demo.txt; return 1; }
  grep -q '^Merged .* into main' demo.txt
  echo "The demo runs on Node $(node --version) when installed from the $1."
}

check() {
  npm install --global --prefix "$scratch/$1" --loglevel error "${@:2}"
  test -f "$1/lib/node_modules/offshoot/dist/web/index.html"
  demo "$1"
}

check_on_node() (
  local package=node-linux-$(node -p process.arch)
  npm install --prefix "node$1" --loglevel error --no-audit --no-fund "$package@$1"
  PATH=$scratch/node$1/node_modules/$package/bin:$PATH
  [[ $(node --version) == v$1.* ]]
  demo tarball
)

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
check_on_node 22
check_on_node 24
check repository --install-links "git+file://$checkout"
check_library "$tarball"
