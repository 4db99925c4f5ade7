#compdef evringd

_arguments \
  {-h,--help}"[Print this help message and exit]" \
  "--version[Display program version information and exit]" \
  "--socket=[The socket that clients use]:PATH:_files" \
  "--admin-socket=[A socket, mode 0600, that sees all domains]:PATH:_files" \
  "--config=[Settings, in TOML]:FILE:_files" \
  "--check-config[Check the config file and exit]" \
  "--metrics-port=[Serve Prometheus metrics on this port]:PORT: " \
  "--metrics-address=[Their address; 127.0.0.1 by default]:IP: " \
  "--log-level=[The least that is logged; info by default]:LEVEL:(debug info warning error)" \
  "--ready-fd=[Write a byte to this descriptor once serving]:INT: " \
  "--embedded[As libevring starts it\: detached, ending when idle]" \
  "--idle-exit=[How long an embedded daemon may be idle]:SECONDS: "
