"""Writes completion for bash, zsh and fish."""

import shlex

from help_text import Command, Parameter

# Columns are at least two spaces apart, and "-" is an anonymous event. Listing starts no daemon.
LIST_EVENTS = (
    "env EVRING_DAEMON_TIMEOUT=1 evring list 2>/dev/null | sed -e 1d -e 's/  .*//' -e '/^-$/d'"
)


def all_names(options: list[Parameter]) -> list[str]:
    return [name for option in options for name in option.names]


def bash_branch(command: Command) -> list[str]:
    lines = ["case $prev in"]
    for option in command.options:
        pattern = " | ".join(option.names)
        if option.choices:
            lines.append(f"  {pattern}) candidates=({shlex.join(option.choices)}) ;;")
        elif option.value:
            lines.append(f"  {pattern}) {'_filedir ' if option.takes_file else ''};;")
    lines.append("  *)")
    options = f"candidates=({' '.join(all_names(command.options))})"
    if command.commands:
        others = f"candidates=({' '.join(each.name for each in command.commands)})"
    elif command.takes_event:
        others = f"mapfile -t candidates < <({LIST_EVENTS})"
    else:
        return [*lines, f"    {options}", "    ;;", "esac"]
    choice = ["if [[ $cur == -* ]]; then", f"  {options}", "else", f"  {others}", "fi", ";;"]
    return [*lines, *indent(choice, 4), "esac"]


def indent(lines: list[str], spaces: int) -> list[str]:
    return [" " * spaces + line for line in lines]


def bash(program: Command) -> str:
    branches = []
    for pattern, command in [*((each.name, each) for each in program.commands), ("*", program)]:
        branches += [f"{pattern})", *indent([*bash_branch(command), ";;"], 2)]
    cases = "\n".join(indent(branches, 4))
    commands = " ".join(each.name for each in program.commands)
    runners = " ".join(each.name for each in program.commands if each.takes_command_line)
    # Names of events are other programs' text, so they never pass through compgen's expansion.
    return f"""# shellcheck shell=bash
_{program.name}() {{
  local cur prev words cword split word i command='' candidates=()
  _init_completion -s -n : || return
  for word in "${{words[@]:1:cword-1}}"; do
    if [[ " {commands} " == *" $word "* ]]; then
      command=$word
      break
    fi
  done
  for ((i = 1; i < cword; i++)); do
    if [[ $command && " {runners} " == *" $command "* && ${{words[i]}} == -- ]]; then
      _command_offset $((i + 1))
      return
    fi
  done
  case $command in
{cases}
  esac
  for word in "${{candidates[@]}}"; do
    printf -v word %q "$word"
    [[ $word != "$cur"* ]] || COMPREPLY+=("$word")
  done
  __ltrim_colon_completions "$cur"
}}
complete -F _{program.name} {program.name}
"""


def zsh_escape(text: str) -> str:
    return "".join("\\" + letter if letter in "[]:\\" else letter for letter in text)


def zsh_arguments(command: Command, *more: str) -> str:
    specs = []
    for option in command.options:
        action = "_files" if option.takes_file else " "
        if option.choices:
            action = f"({' '.join(option.choices)})"
        equals, value = ("=", f":{option.value}:{action}") if option.value else ("", "")
        specs += [f"{name}{equals}[{zsh_escape(option.help)}]{value}" for name in option.names]
    if command.takes_event:
        specs.append("::event:_evring_events")
    return " \\\n    ".join(["_arguments", *map(shlex.quote, [*specs, *more])])


def zsh_branch(command: Command) -> str:
    if not command.takes_command_line:
        return zsh_arguments(command)
    return f"_evring_command_line || {zsh_arguments(command)}"


def zsh(program: Command) -> str:
    if not program.commands:
        return f"#compdef {program.name}\n{zsh_arguments(program)}\n"
    summaries = "\n".join(
        "  " + shlex.quote(f"{each.name}:{each.summary}") for each in program.commands
    )
    cases = "\n".join(f"  {each.name}) {zsh_branch(each)} ;;" for each in program.commands)
    return f"""#compdef {program.name}
_evring_events() {{
  local -a names=(${{(f)"$({LIST_EVENTS})"}})
  compadd "$@" -a names
}}

_evring_command_line() {{
  local -i dashes=${{words[(i)--]}}
  ((dashes < CURRENT)) || return
  shift dashes words
  ((CURRENT -= dashes))
  _normal || true
}}

local context state state_descr line
local -A opt_args
local -a summaries=(
{summaries}
)
{zsh_arguments(program, ":command:->command", "*::argument:->argument")} && return
if [[ $state == command ]]; then
  _describe command summaries
  return
fi
case $words[1] in
{cases}
esac
"""


def fish_quote(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def fish_option(option: Parameter) -> str:
    words = [f"-l {n[2:]}" if n.startswith("--") else f"-s {n[1:]}" for n in option.names]
    if option.value:
        words.append("-rF" if option.takes_file else "-x")
    if option.choices:
        words.append(f"-a {fish_quote(' '.join(option.choices))}")
    return " ".join([*words, "-d", fish_quote(option.help)])


def fish(program: Command) -> str:
    names = " ".join(each.name for each in program.commands)
    before_command = f"-n 'not __fish_seen_subcommand_from {names}' " if names else ""
    rules = ["-f", *(before_command + fish_option(option) for option in program.options)]
    for command in program.commands:
        rules.append(f"{before_command}-a {command.name} -d {fish_quote(command.summary)}")
        after_command = f"-n '__fish_seen_subcommand_from {command.name}' "
        if command.takes_command_line:
            after_dashes = "contains -- -- (commandline -opc)"
            rest = "(complete -C (commandline -cp | string replace -r '^.*? -- +' ''))"
            rules.append(f"{after_command}-n {fish_quote(after_dashes)} -a {fish_quote(rest)}")
            after_command += f"-n {fish_quote(f'not {after_dashes}')} "
        rules += [after_command + fish_option(option) for option in command.options]
        if command.takes_event:
            rules.append(f"{after_command}-a {fish_quote(f'({LIST_EVENTS})')}")
    return "".join(f"complete -c {program.name} {rule}\n" for rule in rules)
