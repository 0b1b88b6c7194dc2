#!/usr/bin/env bash
# Builds the program in bundlers/ with esbuild and with Next.js, and runs both builds. The settings are those in the docs.
# Usage: bundlers.sh PROJECT, a folder in which Offshoot's tarball is installed, and Temporal's packages are not.
set -euo pipefail
ci=$(cd "$(dirname "$0")" && pwd)
cd "$1"
TMPDIR=$(mktemp -d)
export TMPDIR NEXT_TELEMETRY_DISABLED=1
trap '[ -z "${server:-}" ] || kill "$server"; rm -rf "$TMPDIR"' EXIT

from_docs() { sed -n '/^## Bundling/,/^## /p' node_modules/offshoot/docs/library.md | sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{//!p}"; }

# Neither bundler fails over a warning.
build() {
  if "$@" >"$TMPDIR/said" 2>&1 && ! grep -qiE 'temporalio|warning' "$TMPDIR/said"; then return; fi
  cat "$TMPDIR/said"
  return 1
}

npm install --loglevel error --no-audit --no-fund esbuild@0.28.2 next@16.5.3 react@19.3.1 react-dom@19.3.1
# A folder of its own, since Next.js would compile the project's TypeScript files.
mkdir bundled && mv node_modules package.json package-lock.json bundled && cd bundled
cp -r "$ci"/bundlers/* .

build bash -c "$(from_docs sh)"
[ "$(node dist/server.mjs)" = "It works." ]
echo "The library runs in an esbuild bundle."

from_docs js >next.config.mjs
build npx next build
# Away from the project, whose node_modules would make up for a file that the build has left out.
mv .next/standalone "$TMPDIR/standalone"
port=$(node -e 'const s = net.createServer().listen(0, "127.0.0.1", () => { console.log(`${s.address().port}`); s.close(); })')
HOSTNAME=127.0.0.1 PORT=$port node "$TMPDIR/standalone/server.js" >/dev/null &
server=$!
node "$ci/bundlers/request.js" "http://127.0.0.1:$port/"
echo "The library runs in a Next.js standalone build."
