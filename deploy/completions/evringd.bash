# shellcheck shell=bash

_evringd() {
  # shellcheck disable=SC2034  # _init_completion sets them all.
  local cur prev words cword split candidates
  _init_completion -s || return
  case $prev in
    --socket | --admin-socket | --config) _filedir; return ;;
    --metrics-port | --metrics-address | --ready-fd | --idle-exit) return ;;
    --log-level) candidates='debug info warning error' ;;
    *)
      candidates='-h --help --version --socket --admin-socket --config --check-config --metrics-port
        --metrics-address --log-level --ready-fd --embedded --idle-exit'
      ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$candidates" -- "$cur")
}
complete -F _evringd evringd
