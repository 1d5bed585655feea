# Prints what an interactive zsh offers for a line. Takes the completion script and the line.
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "PS1=; autoload compinit; compinit -D -u; source ${(q)1}"
# Offers are printed as they are added. With -O, -A or -D a caller only filters a list.
zpty -w shell 'show() { local -a found; builtin compadd -O found "$@"; print -l "" offer=$^found }'
zpty -w shell 'compadd() { (( ${@[(I)-[OAD]]} )) || show "$@"; builtin compadd "$@" }'
zpty -w shell 'finish() { print; print the$((1 + 1))end }; comppostfuncs=(finish)'
zpty -w -n shell "$2"$'\t'
zpty -r shell output '*the2end*'
zpty -d shell
print -rl -- ${${(M)${(f)${output//$'\r'}}:#offer=*}#offer=}
