#!/bin/sh
# Compiles into dist/, and bundles the command, its worker, the provider, the gate that tofu runs, and the constructs for each toolkit.
set -eu
cd "$(dirname "$0")/.."
PATH=$PWD/node_modules/.bin:$PATH

# npx in this folder runs `prepare` each time, perhaps next to a server that is running from dist/.
if [ "${1:-}" = --if-stale ] && [ -e dist/.built ]; then
  sources='api bench cdktf cli client core gate inventory io migrations provider scripts sources package-lock.json tsconfig.json'
  # shellcheck disable=SC2086
  [ -n "$(find $sources -newer dist/.built | head -n 1)" ] || exit 0
fi

echo 'building' >&2
rm -rf dist
tsc --noCheck >&2
# Loading hundreds of small modules would take most of a command's time, and of a worker thread's first job. So the
# libraries that come in the most files are bundled too. The others stay outside, where users can update them.
outside=$(node -p "Object.keys(require('./package.json').dependencies)
  .filter((name) => !/^(typebox|kysely|ajv|yaml|csv-parse|@exodus.bytes)$/.test(name)).map((name) => '--external:' + name).join(' ')")
# shellcheck disable=SC2086
esbuild cli/main.ts api/jobs/worker.ts --bundle --splitting --format=esm --platform=node --target=node20 --log-level=warning \
  $outside --outdir=dist '--chunk-names=cli/chunks/[name]-[hash]' \
  '--banner:js=const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);'
# The gate in a stack runs no ENC executable, whose source needs other files of the package.
esbuild cdktf/gate/main.ts --bundle --minify --platform=node --target=node20 --log-level=warning \
  --external:./enc.ts --outfile=dist/encapi-tofu.cjs
# Lock files have the hash of this file, so it must not depend on where or when it is built.
esbuild provider/main.ts --bundle --minify --platform=node --target=node20 --log-level=warning \
  --main-fields=module,main --external:undici --outfile=dist/provider.cjs
# As CommonJS, which `require`, `import` and Jest can all load. The toolkit stays the user's own copy.
mkdir dist/cdktn
for toolkit in cdktf cdktn; do
  esbuild cdktf/index.ts --bundle --platform=node --target=node20 --log-level=warning --define:import.meta.url=__filename \
    --alias:cdktf=$toolkit --external:$toolkit --external:constructs --outfile=dist/$toolkit/index.cjs
  echo "export * from './index.js';" >dist/$toolkit/index.d.cts
done
for types in dist/cdktf/*.d.ts; do sed "s/from 'cdktf'/from 'cdktn'/" "$types" >"dist/cdktn/${types##*/}"; done
chmod +x dist/cli/main.js
touch dist/.built
