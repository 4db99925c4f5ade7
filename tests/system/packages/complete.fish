# usage: complete.fish LINE. Prints what Tab offers at its end, with the completions in $SHARE.
set fish_complete_path $SHARE/fish/vendor_completions.d
complete --do-complete $argv[1] | cut -f 1
