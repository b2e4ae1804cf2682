# shellcheck shell=bash
# Completion for sonde. The candidates come from `sonde complete`.

_sonde() {
  # Bash breaks words at the colons and equal signs of event names, so join those pieces again.
  local line=${COMP_LINE:0:COMP_POINT} words=() piece rest candidate i
  for ((i = 0; i <= COMP_CWORD; i++)); do
    rest=${line#"${line%%[![:space:]]*}"}
    piece=${rest:0:${#COMP_WORDS[i]}}
    if ((i > 0)) && [[ $rest == "$line" ]]; then
      words[-1]+=$piece
    else
      words+=("$piece")
    fi
    line=${rest:${#piece}}
  done
  local typed=${words[-1]}
  words=("${words[@]//[\'\"\\]/}")
  words=("${words[@]/#\~\//$HOME/}")

  # Readline replaces only $2, the end of the word.
  local kept=${typed%"$2"} quoted=
  [[ $kept == *[\'\"] ]] && quoted=yes
  kept=${kept//[\'\"\\]/}
  COMPREPLY=()
  while IFS=$'\t' read -r candidate _; do
    candidate=${candidate#"$kept"}
    # Names come from other people's files: they must reach the command line as plain text.
    if [[ $candidate == *[^[:alnum:]_.,:=/+@%-]* ]]; then
      if [[ ! $quoted ]]; then
        printf -v candidate %q "$candidate"
      elif [[ $candidate == *[\'\"\\\$\`!]* ]]; then
        continue
      fi
    fi
    COMPREPLY+=("$candidate")
  done < <("${words[0]}" complete -- "${words[@]:1}" 2>/dev/null </dev/null)
}

complete -o bashdefault -o default -F _sonde sonde
