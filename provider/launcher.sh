#!/bin/sh
# tofu starts this script as the provider. It is the same on every platform, so that one hash in a lock file fits all.
# For the same reason, the Node.js of `encapi provider install --standalone` lies outside this folder, at the top of the mirror.

# Node.js would parse these certificates at every start. The provider reads them when it needs them.
export ENCAPI_CACERT="${ENCAPI_CACERT:-${NODE_EXTRA_CA_CERTS:-}}"
unset NODE_EXTRA_CA_CERTS

# Nearly all that the provider allocates is garbage by the next call.
young_heap=--min-semi-space-size=16
folder=${0%/*}
own_node=$folder/../../../../../encapi-node-${folder##*/}
[ -x "$own_node" ] && exec "$own_node" "$young_heap" "$folder/provider.cjs"
command -v node >/dev/null && exec node "$young_heap" "$folder/provider.cjs"
# tofu shows only what is printed to stdout.
echo 'the encapi provider needs Node.js 20 or later on PATH; for a runner without it, use encapi provider install --standalone'
exit 1
