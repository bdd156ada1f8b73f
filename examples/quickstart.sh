#!/bin/sh
# Gives a new user a key for CI, then takes a short session. It runs unchanged on every server.
set -eu

rcadm user add alice --policy readwrite
rcadm service-account create --target-user alice --name ci --expiry 30d --json
rcadm sts assume-role --duration 15m -o env
