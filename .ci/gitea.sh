# A throwaway Gitea for the forges' tests. Source this; after `install_gitea`, `start_gitea` sets OFFSHOOT_TEST_GITEA.

gitea_prefix="${XDG_CACHE_HOME:-$HOME/.cache}/offshoot-ci/gitea"

gitea_program() {
  command -v gitea || echo "$gitea_prefix/bin/gitea"
}

install_gitea() {
  [ -x "$(gitea_program)" ] && return
  if ! command -v micromamba >/dev/null; then
    echo "The tests need Gitea. Put 'gitea' on PATH, or 'micromamba', which can install it." >&2
    return 1
  fi
  # The program needs nothing but git, which the system has.
  micromamba create --yes --quiet --prefix "$gitea_prefix" --override-channels --channel conda-forge --no-deps gitea=1.25.5
}

# Replaces the shell, so that the process id of a background job is Gitea's own.
exec_gitea() {
  local user=()
  # It will not run as root.
  [ "$(id -u)" != 0 ] || user=(setpriv --reuid nobody --regid nogroup --clear-groups)
  cd "$gitea_data"
  exec "${user[@]}" env -i PATH="$PATH" HOME="$gitea_data" ./gitea --work-path "$gitea_data" --config "$gitea_data/app.ini" "$@"
}

# Returns at once. The tests wait until the server answers.
start_gitea() {
  local port password
  port=$(node -e 'const s = require("net").createServer().listen(0, "127.0.0.1", () => { console.log(`${s.address().port}`); s.close(); })')
  password=$(node -p 'crypto.randomUUID()')
  gitea_data=$(mktemp -d)
  # A copy, since the other user may not be allowed into the folder that it is installed in.
  cp "$(gitea_program)" "$gitea_data/gitea"
  cat >"$gitea_data/app.ini" <<END
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $port
ROOT_URL = http://127.0.0.1:$port/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[api]
; Small pages, so that a test needs few items to fill one.
MAX_RESPONSE_ITEMS = 5
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2\$1\$50
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
END
  [ "$(id -u)" != 0 ] || chown -R nobody "$gitea_data"
  (
    (exec_gitea migrate)
    (exec_gitea admin user create --admin --username offshoot --password "$password" --email offshoot@example.com --must-change-password=false)
    exec_gitea web
  ) >"$gitea_data/output" 2>&1 </dev/null &
  gitea_pid=$!
  export OFFSHOOT_TEST_GITEA="http://offshoot:$password@127.0.0.1:$port"
}

stop_gitea() {
  [ -n "${gitea_data:-}" ] || return 0
  kill -KILL "$gitea_pid" 2>/dev/null || true
  rm -rf "$gitea_data"
}
