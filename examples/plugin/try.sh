#!/bin/sh
# Starts the reference plugin, tests it, and signs in through it.
# Run it with: rcadm server run -- sh examples/plugin/try.sh
set -eu

scratch=$(mktemp -d)
export RCADM_PLUGIN_AUTH_TOKEN="Bearer example-shared-secret"
rcadm plugin serve "$(dirname "$0")/tokens.yaml" --address 127.0.0.1:0 --quiet --jq .url > "$scratch/url" &
plugin=$!
trap 'kill $plugin; rm -r "$scratch"' EXIT
until [ -s "$scratch/url" ]; do kill -0 $plugin; sleep 0.1; done
url=$(cat "$scratch/url")

echo example-token-of-alice | rcadm plugin-test "$url" --token-file -
rcadm plugin set "$url" --role-policy readonly --restart
echo example-token-of-bob | rcadm sts custom-token --token-file - -- rcadm whoami
