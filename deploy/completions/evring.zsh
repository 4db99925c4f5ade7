#compdef evring

# The first column of `evring list`, where "-" is an event with no name. Listing starts no daemon.
_evring_events() {
  local -a names=(${(f)"$(
    EVRING_DAEMON_TIMEOUT=1 evring list 2>/dev/null | sed -e 1d -e 's/  .*//' -e '/^-$/d')"})
  compadd "$@" -a names
}

# Completes what follows "--" as a command line of its own. Fails if the cursor is before that.
_evring_command_line() {
  local -i dashes=${words[(i)--]}
  ((dashes < CURRENT)) || return
  shift dashes words
  ((CURRENT -= dashes))
  _normal || true
}

local context state state_descr line
local -A opt_args
local -a summaries=(
  "create:Create an event, kept until deleted; print its handle"
  "delete:Free an event's name; programs that hold it keep it"
  "record:Make a record that completes at once"
  "run:Run a command; record its success, or break the event"
  "query:Tell whether a record has completed"
  "wait:Wait until a record completes or fails"
  "abort:Break an event and its group, releasing every waiter"
  "show:Describe an event"
  "list:List the events"
  "clients:List the processes that use events"
  "why:Explain who waits for whom, and how to free them"
  "top:Show waits, clients and events live; q quits"
  "watch:Print the changes to an event, or to all named ones"
  "trace:Write records and waits to a file for Perfetto"
  "relay:Share named events with other hosts"
  "status:Describe the daemon and its domains"
  "doctor:Check the daemon and each GPU, and say what to fix"
)
local json="--json[Print JSON, a line for each reply]"
local all="--all[Every domain, through the admin socket]"
local prefix="--prefix=[Only events whose name starts with this]:TEXT: "
local sequence="--sequence=[Which record, made yet or not]:N: "
local timeout="--timeout=[Give up after this long]:SECONDS: "
local -a always=(
  {-h,--help}"[Print this help message and exit]"
  "--socket=[The daemon's socket]:PATH:_files"
)
local -a domain=(
  "--domain=[Another domain, through the admin socket]:DOMAIN: "
  "--user=[A user's domain, through the admin socket]:USER:_users"
)
local -a common=($always $json $domain)
local -a event=("--handle=[Its handle instead]:TEXT: " "::event:_evring_events")

_arguments $common "--version[Display program version information and exit]" \
  ":command:->command" "*::argument:->argument" && return
if [[ $state == command ]]; then
  _describe command summaries
  return
fi

case $words[1] in
  create)
    _arguments $common "--group=[Events of one group break together]:TEXT: " \
      "--label=[Shown beside the event]:TEXT: "
    ;;
  delete | show) _arguments $common $event ;;
  record)
    _arguments $common $event "--sequence=[Refuse unless the record gets this sequence]:N: " \
      "--force[Record although the event has a live producer]"
    ;;
  run) _evring_command_line || _arguments $always $event ;;
  query) _arguments $common $event $sequence ;;
  wait) _arguments $common $event $sequence $timeout ;;
  abort)
    _arguments $common $event "--reason=[What the waiters are told]:TEXT: " \
      "--client=[Instead, all that these processes wait for, produce or owe a record on]:PID: "
    ;;
  list) _arguments $common $all $prefix ;;
  clients | why | status) _arguments $common $all ;;
  top) _arguments $always $domain $all "--interval=[Time between two updates]:SECONDS: " ;;
  watch) _arguments $common $event $prefix $timeout ;;
  trace)
    _arguments $common "--duration=[How long to trace]:SECONDS: " \
      "--output=[The file to write]:FILE:_files"
    ;;
  relay)
    _arguments $always \
      "*--peer=[Another relay, or a name for many; any number]:HOST: " \
      "*--share=[Share the events whose names start with this]:PREFIX: " \
      "--cert=[The certificate of this relay, in PEM]:FILE:_files" \
      "--key=[Its key]:FILE:_files" \
      "--ca=[The authority that signs those of the peers]:FILE:_files" \
      "--server-name=[What their certificates are for]:TEXT: " \
      "--listen=[Where it listens]:IP: " \
      "--job=[Refuse peers that give another]:TEXT: " \
      "--host=[What errors call this machine]:TEXT: " \
      "--silence-limit=[The longest outage that loses nothing]:SECONDS: " \
      "--new-credentials[Print a new certificate with its key, and exit]"
    ;;
  doctor) _arguments $always $json ;;
esac
