#compdef sonde
# Completion for sonde. The candidates come from `sonde complete`.

local line
local -a typed candidates
typed=("${(@Q)words[1,CURRENT-1]}" "${(Q)PREFIX}")
typed=("${typed[@]/#\~\//$HOME/}")
for line in ${(f)"$("$typed[1]" complete -- "${(@)typed[2,-1]}" 2>/dev/null </dev/null)"}; do
  line=${${line//\\/\\\\}//:/\\:}
  candidates+=("${line/$'\t'/:}")
done

if (($#candidates)); then
  _describe sonde candidates
elif ((${words[(i)--]} < CURRENT)); then
  compset -N --
  _normal
else
  compset -P '--*='
  _files
fi
