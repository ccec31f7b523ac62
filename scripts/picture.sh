#!/usr/bin/env bash
# Makes a local cluster on a terminal, and draws what that shows in docs/apply.svg. Run `make picture`.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

export PATH=$ROOT/bin:$PATH SLIPWAY_BUNDLE=${SLIPWAY_BUNDLE:-$ROOT/dist/bundle} SHELL=/bin/sh TERM=xterm NO_COLOR=
work=$(mktemp -d)
cd "$work"
slipway init local
# If the cluster cannot be destroyed, its state stays.
trap 'as_root slipway destroy --yes -f "$work/cluster.toml" && as_root rm -rf "$work"' EXIT

command='slipway apply --yes'
echo "\$ $command" >recording
as_root script --quiet --return --command "stty cols 70 rows 40 && $command" /dev/null </dev/null | tee --append recording
go run -C "$ROOT" ./internal/picture <recording >apply.svg
cp apply.svg "$ROOT/docs/"
