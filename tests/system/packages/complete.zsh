# usage: complete.zsh LINE. Prints what Tab offers at its end, with the completions in $SHARE.
#
# zsh completes only in a terminal, so this types into a second one, whose compadd takes notes.
cat >~/.zshrc <<'END'
fpath=($SHARE/zsh/vendor-completions $fpath)
autoload -U compinit && compinit -u
compadd() {
  local -a offered
  if [[ ${@[1,(i)(-|--)]} != *-[OAD]\ * ]]; then
    builtin compadd -O offered "$@"
    ((!$#offered)) || print -rl -- $offered >>~/offered
  fi
  builtin compadd "$@"
}
complete_and_exit() { zle complete-word; exit }
zle -N complete_and_exit
bindkey '^I' complete_and_exit
unsetopt auto_list
END
: >~/offered
zmodload zsh/zpty
zpty terminal ZDOTDIR=$HOME zsh --no-global-rcs -i
zpty -w -n terminal "$1"$'\t'
zpty -r terminal >/dev/null
cat ~/offered
