#!/usr/bin/env bash
# Runs a command as root. Under sudo it keeps PATH, the proxy settings and Slipway's own variables.
set -euo pipefail

if [[ $EUID -eq 0 ]]; then
  exec "$@"
fi
if ! command -v sudo >/dev/null; then
  echo "${1##*/} needs root, and there is no sudo; run this as root" >&2
  exit 1
fi
keep=http_proxy,https_proxy,no_proxy,HTTP_PROXY,HTTPS_PROXY,NO_PROXY,NO_COLOR
for name in "${!SLIPWAY_@}"; do
  keep+=,$name
done
exec sudo --preserve-env="$keep" env "PATH=$PATH:/usr/sbin:/sbin" "$@"
