# shellcheck shell=bash
# The start of each script that runs services inside the Debian root. Each adds
# its processes to "servers", and writes their output to NAME.out.
set -euo pipefail
dir=$PWD servers=()
trap 'kill -KILL "${servers[@]}" 2>/dev/null; wait' EXIT # Their state is thrown away.
trap 'exit 0' TERM INT
die() { echo "$1" >&2; tail -n 30 "${@:2}" >&2; exit 1; }

# Usage: await NAME CMD...   Waits until CMD succeeds, while the last server lives.
await() {
  local deadline=$((SECONDS + 240))
  until "${@:2}" >/dev/null 2>&1; do
    if ! kill -0 "${servers[-1]}" || [ $SECONDS -ge $deadline ]; then die "$1 did not start" "$1".*; fi
    sleep 0.3
  done
}

# Usage: serve NAME PORT UWSGI-OPTION...
serve() {
  uwsgi --plugin python3 --http-socket "127.0.0.1:$2" --threads 4 --need-app --disable-logging --buffer-size 65535 \
    --add-header 'Connection: close' "${@:3}" >"$1.out" 2>&1 &
  servers+=($!)
  await "$1" python3 -c "import http.client as h; c = h.HTTPConnection('127.0.0.1', $2); c.request('GET', '/'); assert c.getresponse().status < 400"
}

# Usage: start_mariadb SQL   Serves mysql.sock, and runs SQL there as root.
start_mariadb() {
  local options=(--no-defaults --datadir="$dir/mysql" --user=root --innodb-flush-log-at-trx-commit=0 --debug-no-sync)
  mariadb-install-db "${options[@]}" --skip-test-db --skip-name-resolve >mysql.out 2>&1 || die "no database" mysql.out
  /usr/sbin/mariadbd "${options[@]}" --socket="$dir/mysql.sock" --pid-file="$dir/mysql.pid" --skip-networking >>mysql.out 2>&1 &
  servers+=($!)
  await mysql mariadb --no-defaults --socket="$dir/mysql.sock" -e "$1"
}

run_until_one_stops() {
  echo ready
  wait -n
  die "a service has stopped" ./*.out
}
