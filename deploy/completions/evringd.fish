complete -c evringd -f
complete -c evringd -s h -l help -d "Print this help message and exit"
complete -c evringd -l version -d "Display program version information and exit"
complete -c evringd -l socket -rF -d "The socket that clients use"
complete -c evringd -l admin-socket -rF -d "A socket, mode 0600, that sees all domains"
complete -c evringd -l config -rF -d "Settings, in TOML"
complete -c evringd -l check-config -d "Check the config file and exit"
complete -c evringd -l metrics-port -x -d "Serve Prometheus metrics on this port"
complete -c evringd -l metrics-address -x -d "Their address; 127.0.0.1 by default"
complete -c evringd -l log-level -xa "debug info warning error" \
    -d "The least that is logged; info by default"
complete -c evringd -l ready-fd -x -d "Write a byte to this descriptor once serving"
complete -c evringd -l embedded -d "As libevring starts it: detached, ending when idle"
complete -c evringd -l idle-exit -x -d "How long an embedded daemon may be idle"
