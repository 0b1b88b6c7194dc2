# A throwaway PostgreSQL for the store's tests. Source this; `start_postgres` sets OFFSHOOT_TEST_POSTGRES.

postgres_tool() {
  local bin
  bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
  # It will not run as root.
  if [ "$(id -u)" = 0 ]; then (cd / && runuser -u postgres -- "$bin/$1" "${@:2}"); else "$bin/$1" "${@:2}"; fi
}

start_postgres() {
  local port
  port=$(node -e 'const s = require("net").createServer().listen(0, "127.0.0.1", () => { console.log(`${s.address().port}`); s.close(); })')
  postgres_data=$(mktemp -d)
  [ "$(id -u)" != 0 ] || chown postgres "$postgres_data"
  postgres_tool initdb --pgdata "$postgres_data" --username offshoot --auth trust --encoding UTF8 --locale C.UTF-8 --no-sync >/dev/null
  postgres_tool pg_ctl start --pgdata "$postgres_data" --wait --silent --log "$postgres_data/log" \
    --options "-p $port -k $postgres_data -c listen_addresses=127.0.0.1"
  export OFFSHOOT_TEST_POSTGRES="postgres://offshoot@127.0.0.1:$port/postgres"
}

stop_postgres() {
  [ -n "${postgres_data:-}" ] || return 0
  postgres_tool pg_ctl stop --pgdata "$postgres_data" --mode immediate --silent || true
  rm -rf "$postgres_data"
}
