#!/usr/bin/env bash
# Runs a command as root. Under sudo it keeps the environment, such as PATH, proxies and Slipway's own variables.
set -euo pipefail

if [[ $EUID -eq 0 ]]; then
  exec "$@"
fi
if ! command -v sudo >/dev/null; then
  echo "${1##*/} needs root, and there is no sudo; run this as root" >&2
  exit 1
fi
# Not --preserve-env=LIST, whose values sudo logs: they may hold the age key. Root keeps to its own folders.
exec sudo --preserve-env env -u XDG_CACHE_HOME -u XDG_CONFIG_HOME -u GOCACHE -u GOMODCACHE -u GOPATH \
  HOME=~root "PATH=$PATH:/usr/sbin:/sbin" "$@"
