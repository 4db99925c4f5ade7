#!/usr/bin/env bash
# usage: complete.bash LINE. Prints what Tab offers at its end, with the completions in $SHARE.
# shellcheck disable=SC1090,SC1091
source /usr/share/bash-completion/bash_completion
COMP_LINE=$1
COMP_POINT=${#1}
read -ra COMP_WORDS <<<"$1"
[[ $1 != *" " ]] || COMP_WORDS+=("")
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
source "$SHARE/bash-completion/completions/${COMP_WORDS[0]}"
"_${COMP_WORDS[0]}"
printf '%s\n' "${COMPREPLY[@]}"
