# shellcheck shell=bash
# Getting packages from Debian 12. Source this file.

# install_missing PACKAGE...
install_missing() {
  local package missing=() sudo=()
  for package; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}"
}

# apt_get_from deb|deb-src SUITE[:ARCHITECTURE] ARGUMENT...
# Run apt-get on one suite of the mirror that this machine uses. It keeps its lists in the current
# folder, so it needs no privileges and leaves the machine's own sources alone.
apt_get_from() {
  local type=$1 suite architecture state=$PWD/apt-$1-${2/:/-} mirror
  IFS=: read -r suite architecture <<<"$2"
  : "${architecture:=$(dpkg --print-architecture)}"
  shift 2
  # shellcheck disable=SC2016 # apt expands the format
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
    'Release: bookworm' 'Component: main' | sed -n 1p)
  : "${mirror:?apt has no source for Debian 12 (bookworm)}"

  mkdir -p "$state"/{{archives,lists}/partial,parts}
  echo "$type [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" \
    >"$state/sources.list"
  local options=(-o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts="$state/parts"
    -o Dir::State::Lists="$state/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$state"
    -o APT::Architecture="$architecture" -o APT::Architectures="$architecture"
    -o Acquire::Languages=none -o Acquire::Retries=3)
  apt-get "${options[@]}" --error-on=any update && apt-get "${options[@]}" "$@"
}

# unpack TARBALL FOLDER [TAR OPTION...]
unpack() {
  mkdir "$2"
  tar --extract --file "$1" --directory "$2" --strip-components=1 --no-same-owner "${@:3}"
}
