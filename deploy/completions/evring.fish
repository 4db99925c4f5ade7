# The first column of `evring list`, where "-" is an event with no name. Listing starts no daemon.
function __evring_events
    EVRING_DAEMON_TIMEOUT=1 evring list 2>/dev/null | sed -e 1d -e 's/  .*//' -e '/^-$/d'
end

# Whether the cursor is in the command line that follows `evring run ... --`.
function __evring_in_command_line
    __fish_seen_subcommand_from run; and contains -- -- (commandline -opc)
end

# __evring_for "COMMAND..." ARGUMENT...: a rule for those commands, or with "!" for all others.
function __evring_for
    set -l condition (string replace -r '^(! )?' '$1__fish_seen_subcommand_from ' $argv[1])
    complete -c evring -n "$condition; and not __evring_in_command_line" $argv[2..]
end

set -l commands \
    "create:Create an event, kept until deleted; print its handle" \
    "delete:Free an event's name; programs that hold it keep it" \
    "record:Make a record that completes at once" \
    "run:Run a command; record its success, or break the event" \
    "query:Tell whether a record has completed" \
    "wait:Wait until a record completes or fails" \
    "abort:Break an event and its group, releasing every waiter" \
    "show:Describe an event" \
    "list:List the events" \
    "clients:List the processes that use events" \
    "why:Explain who waits for whom, and how to free them" \
    "top:Show waits, clients and events live; q quits" \
    "watch:Print the changes to an event, or to all named ones" \
    "trace:Write records and waits to a file for Perfetto" \
    "relay:Share named events with other hosts" \
    "status:Describe the daemon and its domains" \
    "doctor:Check the daemon and each GPU, and say what to fix"
set -l before_command (string join ' ' ! (string split -f1 : $commands))
set -l with_event "delete record run query wait abort show watch"

complete -c evring -f
complete -c evring -n __evring_in_command_line \
    -a '(complete -C (commandline -cp | string replace -r "^.*? -- +" ""))'
complete -c evring -n "not __evring_in_command_line" -s h -l help \
    -d "Print this help message and exit"
complete -c evring -n "not __evring_in_command_line" -l socket -rF -d "The daemon's socket"

for command in $commands
    set -l parts (string split -m1 : $command)
    __evring_for $before_command -a $parts[1] -d $parts[2]
end
__evring_for $before_command -l version -d "Display program version information and exit"
__evring_for "! run top relay" -l json -d "Print JSON, a line for each reply"
__evring_for "! run doctor relay" -l domain -x -d "Another domain, through the admin socket"
__evring_for "! run doctor relay" -l user -x -d "A user's domain, through the admin socket"
__evring_for "list clients why top status" -l all -d "Every domain, through the admin socket"
__evring_for $with_event -a '(__evring_events)'
__evring_for $with_event -l handle -x -d "Its handle instead"
__evring_for create -l group -x -d "Events of one group break together"
__evring_for create -l label -x -d "Shown beside the event"
__evring_for record -l sequence -x -d "Refuse unless the record gets this sequence"
__evring_for record -l force -d "Record although the event has a live producer"
__evring_for "query wait" -l sequence -x -d "Which record, made yet or not"
__evring_for "wait watch" -l timeout -x -d "Give up after this long"
__evring_for abort -l client -x \
    -d "Instead, all that these processes wait for, produce or owe a record on"
__evring_for abort -l reason -x -d "What the waiters are told"
__evring_for "list watch" -l prefix -x -d "Only events whose name starts with this"
__evring_for top -l interval -x -d "Time between two updates"
__evring_for trace -l duration -x -d "How long to trace"
__evring_for trace -l output -rF -d "The file to write"
__evring_for relay -l peer -x -d "Another relay, or a name for many; any number"
__evring_for relay -l share -x -d "Share the events whose names start with this"
__evring_for relay -l cert -rF -d "The certificate of this relay, in PEM"
__evring_for relay -l key -rF -d "Its key"
__evring_for relay -l ca -rF -d "The authority that signs those of the peers"
__evring_for relay -l server-name -x -d "What their certificates are for"
__evring_for relay -l listen -x -d "Where it listens"
__evring_for relay -l job -x -d "Refuse peers that give another"
__evring_for relay -l host -x -d "What errors call this machine"
__evring_for relay -l silence-limit -x -d "The longest outage that loses nothing"
__evring_for relay -l new-credentials -d "Print a new certificate with its key, and exit"
