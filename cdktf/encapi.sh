#!/bin/sh
# Passes tofu's requests on to encapi, which does the work. It needs only sh and curl.
#
#   encapi.sh basis|outline|plan STACK   for an `external` data source: JSON in, JSON out
#   encapi.sh commit|guard|destroy       for a provisioner, which sets ENCAPI_STACK and the like
#   encapi.sh report                     for a provisioner, which sets only ENCAPI_MARK
#   encapi.sh gate PROGRAM               runs PROGRAM with Node.js
#
# It reads ENCAPI_URL, ENCAPI_WRITE_TOKEN or ENCAPI_TOKEN, ENCAPI_CACERT, ENCAPI_PROXY, ENCAPI_ALLOW_MASS_CHANGE,
# ENCAPI_TAKE_OVER, ENCAPI_MESSAGE and ENCAPI_GIT_COMMIT.

set -f
LC_ALL=C
nl='
'
action=${1:-}

fail() {
  printf 'encapi: %s\n' "$1" >&2
  exit 1
}

if [ "$action" = gate ]; then
  export NODE_EXTRA_CA_CERTS="${NODE_EXTRA_CA_CERTS:-${ENCAPI_CACERT:-}}"
  command -v node >/dev/null && exec node "$2"
  command -v encapi >/dev/null && exec encapi tofu-gate
  fail 'the gate needs Node.js or the encapi command on PATH'
fi

command -v curl >/dev/null || fail 'curl is not on PATH'
stack=${2:-${ENCAPI_STACK:-}}
if [ "$action" = report ]; then
  # A mark ends in the name of its stack. It is empty here if it has none.
  [ -n "${ENCAPI_MARK:-}" ] || exit 0
  stack=${ENCAPI_MARK#*.}
fi
case $stack in '' | [._-]* | *[!A-Za-z0-9._-]*)
  fail "\"$stack\" is not a valid stack name: use letters, digits, dots, hyphens and underscores, starting with a letter or digit"
  ;;
esac

# Of several servers, it takes the first.
IFS=", 	$nl"
# shellcheck disable=SC2086
set -- ${ENCAPI_URL:-}
url=${1:-http://localhost:8000}
url=${url%/}
host=${url#*://}
case ${host%%/*} in *@*) fail 'ENCAPI_URL may not hold credentials; set ENCAPI_WRITE_TOKEN' ;; esac
case $url in http://?* | https://?*) ;; *) fail "ENCAPI_URL must look like http://localhost:8000; it is $url" ;; esac

token=${ENCAPI_WRITE_TOKEN:-${ENCAPI_TOKEN:-}}
token=${token#"${token%%[![:space:]]*}"}
token=${token%"${token##*[![:space:]]}"}
case $token in *[![:print:]]*) fail 'the token holds characters that a header cannot carry' ;; esac

case ${ENCAPI_ALLOW_MASS_CHANGE:-} in 1 | [Tt][Rr][Uu][Ee]) allow=true ;; *) allow=false ;; esac
# It names the stack, so that it cannot be left on for all of them.
if [ "${ENCAPI_TAKE_OVER:-}" = "$stack" ]; then take_over=true; else take_over=false; fi
cacert=${ENCAPI_CACERT:-${NODE_EXTRA_CA_CERTS:-}}

# ask START [CURL_OPTION...] prints the reply, which has to begin with START. Another service can answer 200 too.
ask() {
  start=$1
  shift
  if [ -n "${ENCAPI_PROXY:-}" ]; then set -- "$@" --proxy "$ENCAPI_PROXY" --noproxy ''; else set -- "$@" --noproxy '*'; fi
  # The token goes in a file of headers, which keeps it out of the process list.
  reply=$(
    curl -q --silent --show-error --globoff --connect-timeout 30 --max-time 600 --write-out '\n%{http_code}' \
      --header @/dev/fd/3 ${cacert:+--cacert "$cacert"} "$@" \
      --url "$url/api/v1/stacks/$stack/tofu/$action?allow_mass_change=$allow&take_over=$take_over" 2>&1 3<<HEADERS
Accept: text/plain
Expect:
${token:+Authorization: Bearer $token}
HEADERS
  ) || { reply=${reply#*curl: } && fail "no answer from encapi at $url: curl: ${reply%%"$nl"*}"; }
  case $reply in
    "$start"*"${nl}200") printf '%s' "${reply%?200}" ;;
    'encapi: '*"${nl}401") reply=${reply%%"$nl"*} && fail "${reply#encapi: }; set ENCAPI_WRITE_TOKEN in the environment of tofu" ;;
    'encapi: '*) reply=${reply%????} && fail "${reply#encapi: }" ;;
    *'"code":"no_such_route"'*) fail "the encapi at $url is older than this script; upgrade the server first, or check the URL" ;;
    *) fail "$url answered with HTTP ${reply#"${reply%???}"}, and not with encapi's reply; is that the URL of encapi?" ;;
  esac
}

# provision [CURL_OPTION...]
provision() {
  ask 'Stack ' --data-urlencode "state=$ENCAPI_STATE" "$@" \
    ${ENCAPI_MESSAGE:+--data-urlencode "message=$ENCAPI_MESSAGE"} \
    ${ENCAPI_GIT_COMMIT:+--data-urlencode "git_commit=$ENCAPI_GIT_COMMIT"}
}

# One variable holds at most 128 KB, so the payload comes in slices.
print_payload() {
  index=0
  while eval "slice=\${ENCAPI_PAYLOAD_$index:-}" && [ -n "${slice:-}" ]; do
    printf '%s' "$slice"
    index=$((index + 1))
  done
}

case $action in
  basis) ask '{"basis":' ;;
  outline | plan) ask '{"accepted":' --header 'Content-Type: application/json' --data-binary @- ;;
  commit)
    print_payload |
      provision --data-urlencode "basis=$ENCAPI_BASIS" --data-urlencode "mark=$ENCAPI_MARK" \
        --data-urlencode "effect=$ENCAPI_EFFECT" --data-urlencode payload@- || exit
    # The commit is stored, so it stands even if the server does not hear that its reply has arrived.
    action=report
    (ask 'Stack ' --data-urlencode "mark=$ENCAPI_MARK" --data is_new=true) >/dev/null 2>&1 || true
    ;;
  report) ask 'Stack ' --data-urlencode "mark=$ENCAPI_MARK" ;;
  guard | destroy) provision ;;
  *) fail "unknown action $action; this script is run by tofu" ;;
esac
