# shellcheck shell=bash
# Debian's packages of any suite and architecture, without privilege and without touching the system.
# A STATE is a folder that holds a package index of our own and the downloads.

# The address of this system's Debian mirror, without a final slash. Empty if it has none.
debian_mirror() {
  # shellcheck disable=SC2016
  apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' | awk '
    !found && $1 ~ /^(bookworm|trixie)$/ && $2 ~ /\/debian\/$/ { print substr($2, 1, length($2) - 1); found = 1 }'
}

# private_apt STATE PROGRAM ARGUMENT...
private_apt() {
  local state=$1 program=$2
  shift 2
  "$program" -qq -c "$state/apt.conf" "$@"
}

# private_apt_update STATE ARCHITECTURE [OPTION...]: reads a sources.list, and fetches its indexes.
private_apt_update() {
  local state=$1 arch=$2
  mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
  touch "$state/status"
  cat >"$state/sources.list"
  cat >"$state/apt.conf" <<END
APT::Architecture "$arch";
#clear APT::Architectures;
APT::Architectures { "$arch"; };
APT::Sandbox::User "$(id -un)";
Debug::NoLocking "1";
Dir::Cache "$state/cache";
Dir::Etc::SourceList "$state/sources.list";
Dir::State::lists "$state/lists";
Dir::State::status "$state/status";
END
  private_apt "$state" apt-get update "${@:3}"
}

# private_apt_unpack STATE FOLDER PACKAGE...: fills the folder with the packages and all that they need.
private_apt_unpack() {
  local state=$1 into=$2 package link
  shift 2
  private_apt "$state" apt-get install -y --download-only --no-install-recommends "$@"
  rm -rf "$into"
  mkdir -p "$into"
  for package in "$state"/cache/archives/*.deb; do dpkg-deb -x "$package" "$into"; done
  private_apt "$state" apt-get clean
  # An absolute link would point out of the folder, and a linker would fall back to static libraries.
  find "$into" -type l -lname '/*' | while read -r link; do
    ln -sfn "$(realpath -ms --relative-to="$(dirname "$link")" "$into$(readlink "$link")")" "$link"
  done
}
