#!/usr/bin/env bash
# Installs Offshoot outside the checkout in the two ways that people do, and runs the demo from each, on Node 22 and 24 too.
# Then installs it in a TypeScript project, which compiles and runs the examples, and bundles a program with it.
# Usage: package.sh TARBALL, which `npm pack` has made of this checkout.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
tarball=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

demo() {
  local own
  own=$(mktemp -d -p "$scratch")
  TMPDIR=$own OFFSHOOT_HOME=$own/home "$scratch/$1" demo >"$own/said" || { cat "$own/said"; return 1; }
  grep -q '^Merged .* into main' "$own/said"
  echo "The demo runs on Node $(node --version) when installed from $2."
}

check_tarball() {
  npm install --global --prefix "$scratch/global" --loglevel error "$1"
  test -f global/lib/node_modules/offshoot/dist/web/index.html
  demo global/bin/offshoot "the tarball"
}

# Not with --global: npm then prepares the clone in the very folder that it is unpacking into, and now and then fails.
check_repository() {
  mkdir local
  npm install --prefix "$scratch/local" --loglevel error "git+file://$checkout"
  test -f local/node_modules/offshoot/dist/web/index.html
  demo local/node_modules/.bin/offshoot "the repository"
}

check_on_node() (
  local package=node-linux-$(node -p process.arch)
  npm install --prefix "node$1" --loglevel error --no-audit --no-fund "$package@$1"
  PATH=$scratch/node$1/node_modules/$package/bin:$PATH
  [[ $(node --version) == v$1.* ]]
  demo global/bin/offshoot "the tarball"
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

# It takes as long as all the rest, so it goes beside them.
check_repository &
from_git=$!
check_tarball "$tarball"
check_on_node 22
check_on_node 24
check_library "$tarball"
bash "$checkout/.ci/bundlers.sh" "$scratch/project"
wait "$from_git"
