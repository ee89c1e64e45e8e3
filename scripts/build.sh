#!/bin/sh
# Compiles into dist/, and bundles the program that tofu runs into one file.
set -eu
cd "$(dirname "$0")/.."
PATH=$PWD/node_modules/.bin:$PATH

rm -rf dist
tsc --noCheck
esbuild cdktf/program/main.ts --bundle --minify --platform=node --target=node20 --log-level=warning \
  --outfile=dist/encapi-tofu.cjs
chmod +x dist/cli/main.js
touch dist/.built
