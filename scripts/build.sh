#!/bin/sh
# Compiles into dist/, and bundles the gate that tofu runs into one file.
set -eu
cd "$(dirname "$0")/.."
PATH=$PWD/node_modules/.bin:$PATH

# npx in this folder runs `prepare` each time, perhaps next to a server that is running from dist/.
if [ "${1:-}" = --if-stale ] && [ -e dist/.built ]; then
  sources='api bench cdktf cli client core gate inventory io migrations scripts sources package-lock.json tsconfig.json'
  # shellcheck disable=SC2086
  [ -n "$(find $sources -newer dist/.built | head -n 1)" ] || exit 0
fi

echo 'building' >&2
rm -rf dist
tsc --noCheck >&2
# The gate in a stack runs no ENC executable, whose source needs other files of the package.
esbuild cdktf/gate/main.ts --bundle --minify --platform=node --target=node20 --log-level=warning \
  --external:./enc.ts --outfile=dist/encapi-tofu.cjs
chmod +x dist/cli/main.js
touch dist/.built
