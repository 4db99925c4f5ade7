# shellcheck shell=bash

# The first column of `evring list`, where "-" is an event with no name. Listing starts no daemon.
_evring_events() {
  EVRING_DAEMON_TIMEOUT=1 evring list 2>/dev/null | sed -e 1d -e 's/  .*//' -e '/^-$/d'
}

_evring() {
  # shellcheck disable=SC2034  # _init_completion sets them all.
  local cur prev words cword split
  _init_completion -s -n : || return

  local common='--json --domain --user'
  local -A options=(
    [create]="$common --group --label"
    [delete]="$common --handle"
    [record]="$common --handle --sequence --force"
    [run]="--handle"
    [query]="$common --handle --sequence"
    [wait]="$common --handle --sequence --timeout"
    [abort]="$common --handle --client --reason"
    [show]="$common --handle"
    [list]="$common --all --prefix"
    [clients]="$common --all"
    [why]="$common --all"
    [top]="--domain --user --all --interval"
    [watch]="$common --handle --prefix --timeout"
    [trace]="$common --duration --output"
    [relay]="--peer --share --cert --key --ca --server-name --listen --job --host --silence-limit --new-credentials"
    [status]="$common --all"
    [doctor]="--json"
  )

  local i command='' own="$common --version"
  for ((i = 1; i < cword; i++)); do
    if [[ ! $command && ${words[i]} && ${options[${words[i]}]-} ]]; then
      command=${words[i]}
      own=${options[$command]}
    elif [[ $command == run && ${words[i]} == -- ]]; then
      _command_offset $((i + 1))
      return
    fi
  done

  case $prev in
    --socket | --output | --cert | --key | --ca) _filedir; return ;;
    --help | --version | --json | --all | --force | --new-credentials) ;;
    --?*) return ;; # Any other option takes a value that cannot be guessed.
  esac

  local word candidates=()
  if [[ $cur != -* && ! $command ]]; then
    candidates=("${!options[@]}")
  elif [[ $cur != -* && $own == *--handle* ]]; then
    mapfile -t candidates < <(_evring_events)
  else
    read -ra candidates <<<"-h --help --socket $own"
  fi
  # Not compgen, which would expand the names of events, and other programs choose those.
  for word in "${candidates[@]}"; do
    printf -v word %q "$word"
    [[ $word != "$cur"* ]] || COMPREPLY+=("$word")
  done
  __ltrim_colon_completions "$cur"
}
complete -F _evring evring
