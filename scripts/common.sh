# shellcheck shell=bash
# Shared by the scripts in this folder.

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Downloads, benchmark recordings and lint results: slow to make, safe to delete.
# shellcheck disable=SC2034
dev_cache=${SONDE_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/sonde-dev}

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
  say "$@"
  exit 1
}

# Prints the packages that scripts/packages lists for any of the given purposes.
packages_for() {
  awk -v wanted=" $* " '
    { sub(/#.*/, "") }
    NF && index(wanted, " " ($2 ? $2 : $1 ~ /-dev$/ ? "build" : "test") " ") { print $1 }
  ' "$top/scripts/packages" | sort -u
}
