# shellcheck shell=bash disable=SC2034
# What the scripts share. Sourcing this moves to the root of the checkout.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
ROOT=$PWD
DEV_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/slipway-dev

# Debian packages for running local machines, and for `make bundle`.
LOCAL_PACKAGES=(ca-certificates curl debootstrap kmod)
BUNDLE_PACKAGES=(gcc libc6-dev libseccomp-dev pkg-config)

say() { echo "==> $*" >&2; }

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

as_root() { "$ROOT/scripts/as-root.sh" "$@"; }

# install_packages NAME...: installs those that are missing. Without apt it can only name them.
install_packages() {
  if ! has apt-get; then
    say "This system has no apt. If a step fails, install its equivalents of: $*"
    return
  fi
  local name missing=()
  for name; do
    dpkg-query --show --showformat '${db:Status-Status}\n' "$name" 2>/dev/null | grep -qx installed || missing+=("$name")
  done
  if [[ ${#missing[@]} -gt 0 ]]; then
    say "Installing ${missing[*]}"
    as_root apt-get -qq update
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 \
      install --no-install-recommends "${missing[@]}" </dev/null >/dev/null
  fi
}

# Puts Go on PATH. Any Go from 1.21 on fetches the toolchain that go.mod names.
install_go() {
  PATH=$PATH:/usr/local/go/bin:$DEV_CACHE/go/bin
  if ! has go && has micromamba; then
    say "Installing Go in $DEV_CACHE/go"
    micromamba create --yes --quiet --prefix "$DEV_CACHE/go" --override-channels --channel conda-forge 'go-nocgo>=1.21'
  elif ! has go; then
    install_packages golang-go
  fi
  if ! has go || [[ -z $(go env GOTOOLCHAIN) ]]; then
    die "there is no Go 1.21 or later on PATH; install it as https://go.dev/doc/install says"
  fi
}

# Local machines need this module, and Slipway itself leaves the host's kernel alone.
load_bridge_filter() {
  [[ ! -d /proc/sys/net/bridge ]] || return 0
  say "Loading the kernel module br_netfilter, which lets iptables see bridged traffic"
  as_root modprobe br_netfilter
}
