# shellcheck shell=bash
# For the scenarios that `boot` runs, as root.
set -Eeuo pipefail
source tests/support/shell.sh
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND" >&2' ERR
trap '(($? == 0)) || journalctl --no-pager --lines 60' EXIT
PATH=/opt/evring/bin:$PATH
export EVRING_DAEMON_TIMEOUT=60

# An array and not a function, so that $! is the pid of the command itself.
worker=(setpriv --reuid worker --regid worker --clear-groups)

property() { systemctl show evringd.service --value --property "$1"; }

# What the daemon itself has logged.
journal() {
  journalctl --sync
  journalctl --quiet --output cat _SYSTEMD_UNIT=evringd.service "$@"
}

expect_rounds() {
  local latest
  latest=$("${worker[@]}" evring show pong | awk '$1 == "sequence" { print $2 }')
  "${worker[@]}" evring wait pong --sequence $((latest + 20)) --timeout 60
}

# Two processes of `worker` exchange checked data, and root has a name that no process holds.
start_traffic() {
  kept=$(evring create kept)
  records=0
  "${worker[@]}" evring create stop
  "${worker[@]}" evring-traffic &
  traffic=$!
  eventually "${worker[@]}" evring show pong
  expect_rounds
}

# Fails if any round was lost.
stop_traffic() {
  "${worker[@]}" evring record stop
  wait "$traffic"
}

# Runs a command that ends the daemon, and checks that its successor has lost nothing.
survive() {
  echo "== survives $*"
  local old_pid
  old_pid=$(property MainPID)
  "$@"
  expect_rounds
  [[ $(property MainPID) != "$old_pid" ]]
  expect_equal "$(evring query --handle "$kept")" "$records completed"
  records=$((records + 1))
  expect_equal "$(evring record kept)" "$records completed"
}
