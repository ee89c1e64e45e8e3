# Values for the Helm chart of Puppet Server or OpenVox. They put encapi-enc and encapi-autosign into
# /docker-custom-entrypoint.d of each server, and change no classification. docs/kubernetes.md says how to use them.
# `npm run docs` writes this file, so give your own settings in a later values file.
puppetserver:
  masters:
    extraEnv: &settings
      ENCAPI_URL: http://encapi.encapi.svc.cluster.local
      ENCAPI_CLASS_PARAMS: "false"
      # A folder turns the cache on, such as /opt/puppetlabs/server/data/puppetserver/encapi-cache
      ENCAPI_CACHE_DIR: ""
  compilers:
    extraEnv: *settings
  # The chart mounts each of these as an executable file. The image runs only those that end in .sh.
  customentrypoints:
    enabled: true
    configmaps:
      encapi-enc: |
        #!/bin/sh
        # Puppet's external_nodes executable for encapi.
        #
        #   encapi-enc CERTNAME                       prints the node's classification
        #   encapi-enc --check [PUPPET_CONF]          shows the settings, the servers, and whether puppet.conf points here
        #   encapi-enc --members ROLE [ENVIRONMENT]   prints the role's nodes as JSON, for encapi::members
        #
        # Settings, from the environment or else from /etc/encapi/enc.conf (or the file in ENCAPI_CONFIG):
        #   ENCAPI_URL            one server, or several separated by commas or spaces
        #   ENCAPI_TIMEOUT        whole seconds for all servers together (10)
        #   ENCAPI_CLASS_PARAMS   true also gives the class parameters that nodes keep back with send_class_params
        #   ENCAPI_TOKEN          or ENCAPI_TOKEN_FILE, if reads need a token
        #   ENCAPI_CLIENT_CERT    and ENCAPI_CLIENT_KEY, the compiler's Puppet certificate, in place of a token
        #   ENCAPI_CACERT         the CA of an https server
        #   ENCAPI_PROXY          a proxy to use. A token is never sent in clear through http_proxy or all_proxy
        #   ENCAPI_CACHE_DIR      keeps each node's last good answer, for when no server can answer
        #   ENCAPI_CACHE_MAX_AGE  seconds for which such an answer may be used (86400)
        #
        # It runs for every catalog, so without the cache the only program that it starts is curl.

        set -f
        LC_ALL=C
        nl='
        '
        # encapi ends an answer that has no parameter enc_role with these lines. Puppet has no use for them.
        ending="not_added:$nl  enc_role: null$nl"
        usage='usage: encapi-enc CERTNAME, encapi-enc --check [PUPPET_CONF], or encapi-enc --members ROLE [ENVIRONMENT]'

        # Puppet shows only stdout, and would take anything there but a comment for a classification.
        fail() {
          printf '# encapi-enc: %s\n' "$1"
          printf 'encapi-enc: %s\n' "$1" >&2
          exit "${2:-1}"
        }

        urls=$ENCAPI_URL timeout=$ENCAPI_TIMEOUT class_params=$ENCAPI_CLASS_PARAMS token=$ENCAPI_TOKEN
        token_file=$ENCAPI_TOKEN_FILE cacert=$ENCAPI_CACERT cache_dir=$ENCAPI_CACHE_DIR max_age=$ENCAPI_CACHE_MAX_AGE
        proxy=${ENCAPI_PROXY:-} client_cert=$ENCAPI_CLIENT_CERT client_key=$ENCAPI_CLIENT_KEY
        inherited="${urls:+ URL }${timeout:+ TIMEOUT }${class_params:+ CLASS_PARAMS }${token:+ TOKEN }${token_file:+ TOKEN_FILE }"
        inherited="$inherited${cacert:+ CACERT }${cache_dir:+ CACHE_DIR }${max_age:+ CACHE_MAX_AGE }${proxy:+ PROXY }"
        inherited="$inherited${client_cert:+ CLIENT_CERT }${client_key:+ CLIENT_KEY }"
        config=${ENCAPI_CONFIG:-/etc/encapi/enc.conf}
        if [ -n "$ENCAPI_CONFIG" ] || [ -e "$config" ]; then
          [ -r "$config" ] || fail "cannot read $config"
          # shellcheck source=/dev/null
          . "$config"
        fi
        : "${urls:=${ENCAPI_URL:-http://encapi.encapi.svc.cluster.local}}" "${timeout:=${ENCAPI_TIMEOUT:-10}}"
        : "${class_params:=${ENCAPI_CLASS_PARAMS:-false}}" "${token:=$ENCAPI_TOKEN}" "${token_file:=$ENCAPI_TOKEN_FILE}"
        : "${cacert:=$ENCAPI_CACERT}" "${cache_dir:=$ENCAPI_CACHE_DIR}" "${max_age:=${ENCAPI_CACHE_MAX_AGE:-86400}}"
        : "${proxy:=$ENCAPI_PROXY}" "${client_cert:=$ENCAPI_CLIENT_CERT}" "${client_key:=$ENCAPI_CLIENT_KEY}"

        case $#:${1:-} in
          [12]:--check | [23]:--members) ;;
          1: | 1:[.-]* | 1:*[!A-Za-z0-9._+@:=~,-]*) fail "that is not a certname; $usage" 2 ;;
          1:*) ;;
          *) fail "$usage" 2 ;;
        esac
        case $timeout in 0* | *[!0-9]*) fail 'ENCAPI_TIMEOUT must be a whole number of seconds' ;; esac
        case $max_age in *[!0-9]*) fail 'ENCAPI_CACHE_MAX_AGE must be a whole number of seconds' ;; esac
        case $class_params in
          [Tt]rue | TRUE | 1) query='?class_params=true' form=map ;;
          [Ff]alse | FALSE | 0) query='' form=list ;;
          *) fail 'ENCAPI_CLASS_PARAMS must be true or false' ;;
        esac
        if [ -z "$token" ] && [ -n "$token_file" ]; then
          [ -r "$token_file" ] || fail "cannot read $token_file"
          read -r token <"$token_file"
        fi
        case ${client_cert:+cert}${client_key:+key} in cert | key) fail 'set both ENCAPI_CLIENT_CERT and ENCAPI_CLIENT_KEY' ;; esac
        for file in ${client_cert:+"$client_cert" "$client_key"}; do
          [ -r "$file" ] || fail "cannot read $file"
        done
        # The gate sets this. It must see what the servers say, and is not the node asking.
        [ -z "$ENCAPI_PROBE" ] || cache_dir=''

        # An entry that cannot be removed is emptied, so that it does not outlive a newer answer.
        forget() {
          rm -f -- "$entry" || true >"$entry"
        }

        # An entry is the line "# TIME FORM CERTNAME" and the answer, which was last known to be current at that time.
        # Containers that share the folder may have equal process ids, so the draft gets a random name.
        remember() {
          umask 077
          [ -d "$cache_dir" ] || mkdir -p -- "$cache_dir" || return
          draft=$(mktemp -- "$cache_dir/.draft.XXXXXX") &&
            printf '# %s %s %s\n%s' "$(($(date +%s) - ${age:-0}))" "$form" "$certname" "$body" >"$draft" &&
            mv -f -- "$draft" "$entry" && return
          [ -z "$draft" ] || rm -f -- "$draft"
          forget
        }

        # Prints the cached answer and exits, if there is one that is better than the stale answer, or than none.
        recall() {
          [ -r "$entry" ] || return
          # The dot keeps the last newline, which shows that the entry is whole.
          kept=$(cat -- "$entry" && echo .) || return
          kept=${kept%.}
          # shellcheck disable=SC2086
          set -- ${kept%%"$nl"*}
          case $2 in '' | 0* | *[!0-9]*) return ;; esac
          [ "$3" = "$form" ] || return
          # Entries of encapi 0.1 name no node. IFS splits a certname at its commas, so the whole line is compared.
          case ${kept%%"$nl"*} in "# $2 $3" | "# $2 $3 $certname") ;; *) return ;; esac
          if ! { [ -w "$cache_dir" ] && true >>"$entry"; } 2>/dev/null; then
            reasons="$reasons; the cached answer cannot be replaced, so it may be out of date; make $cache_dir writable"
            return
          fi
          body=${kept#*"$nl"}
          if ! is_enc_document; then
            reasons="$reasons; the cached answer is damaged"
            return
          fi
          age=$(($(date +%s) - $2))
          if [ "$age" -lt 0 ] || [ "$age" -gt "$max_age" ]; then
            reasons="$reasons; the cached answer is $age seconds old, past the limit of $max_age"
            return
          fi
          # Both ages are rounded, so a cached copy of the stale answer itself can look a little younger.
          [ -z "$stale_age" ] || [ $((age + 2)) -lt "$stale_age" ] || return
          printf 'encapi-enc: using a cached answer, %s seconds old: %s\n' "$age" "$reasons" >&2
          printf '%s# encapi-enc: cached answer, %s seconds old\n' "${body%"$ending"}" "$age"
          exit 0
        }

        # Puppet compiles an empty catalog from any YAML map, a proxy's error included. encapi writes enc_role
        # on the last line, so a body that was cut off fails this too.
        is_enc_document() {
          case ${body#"---$nl"} in
            "classes:$nl"[-\ ]*"${nl}parameters:"*"$nl  enc_role:"*"$nl") ;;
            "classes:$nl"[-\ ]*"${nl}parameters:"*"$nl    enc_role:"*"$nl") ;;
            *) return 1 ;;
          esac
        }

        # Takes the headers off body, and sets age to the seconds in the header Age, which only a stale answer has.
        # The ? in these patterns is a carriage return.
        split_headers() {
          while :; do
            headers=${body%%"$nl"?"$nl"*} body=${body#*"$nl"?"$nl"}
            case ${headers#* }:$body in 1[0-9][0-9]*:HTTP/*) ;; *) break ;; esac
          done
          case $headers in *"$nl"[Aa][Gg][Ee]:*) ;; *) return ;; esac
          age=${headers#*"$nl"[Aa][Gg][Ee]:} age=${age#"${age%%[1-9"$nl"]*}"} age=${age%%[!0-9]*}
          : "${age:=0}"
        }

        # ask URL PATH MILLISECONDS sets status, which is empty if no whole answer came, body, age, took_ms, and reason.
        ask() {
          thousandths=$(($3 % 1000 + 1000))
          direct=''
          case $1 in https://*) ;; *) [ -z "$token" ] || [ -n "$proxy" ] || direct=yes ;; esac
          # The headers come on stdin, which keeps the token out of the process list.
          reply=$(
            exec curl -q --silent --show-error --globoff --proto '=http,https' --header @- --include --suppress-connect-headers \
              --max-time "$(($3 / 1000)).${thousandths#1}" --write-out '\n%{http_code} %{time_total}' \
              ${cacert:+--cacert "$cacert"} ${proxy:+--proxy "$proxy"} ${direct:+--noproxy '*'} \
              ${client_cert:+--cert "$client_cert" --key "$client_key"} --url "${1%/}$2" 2>&1 <<EOF
        ${token:+Authorization: Bearer $token}
        ${ENCAPI_PROBE:+Encapi-Probe: 1}
        EOF
          )
          curl_status=$?
          trailer=${reply##*"$nl"}
          body=${reply%"$nl"*} age=''
          [ "$curl_status" -ne 0 ] || split_headers
          status=${trailer%% *}
          reason="HTTP $status"
          case $body in '{"error":"'*) reason=${body#*:\"} reason="HTTP $status, ${reason%%\"*}" ;; esac
          [ "$curl_status" -eq 0 ] || status='' reason=${reply##*curl: }
          reason=${reason%%[![:print:]]*}
          if [ -z "$status" ] && [ -n "$direct" ] && [ -n "${http_proxy:-}${all_proxy:-}${ALL_PROXY:-}" ]; then
            reason="$reason (to send the token through a proxy, set ENCAPI_PROXY)"
          fi

          took_ms=0
          case $trailer in
            [0-9][0-9][0-9]\ [0-9]*[.,][0-9][0-9][0-9]*)
              seconds=${trailer#* } fraction=${trailer#*[.,]}
              took_ms=$((${seconds%[.,]*} * 1000 + 1${fraction%"${fraction#???}"} - 1000))
              ;;
          esac
        }

        # Sets server to a URL without its scheme and password.
        name_server() {
          server=${1#*://} server=${server##*@} server=${server%/}
        }

        # Keeps the last answer if it is the youngest stale one so far. A later server may still have a current one.
        keep_stale() {
          reason="its answer is $age seconds old"
          [ -n "$stale_age" ] && [ "$stale_age" -le "$age" ] || stale_age=$age stale_body=$body
        }

        # ask_in_turn PATH HANDLER asks each server until the handler exits, and otherwise leaves their reasons in reasons.
        ask_in_turn() {
          path=$1 handler=$2 reasons='' stale_age='' left_ms=$((timeout * 1000))
          # shellcheck disable=SC2086
          set -- $urls
          while [ $# -gt 0 ] && [ "$left_ms" -gt 0 ]; do
            # An equal share of the time left, so that a stalled server cannot use up the turn of the next.
            ask "$1" "$path" $((left_ms / $# + 1))
            "$handler"
            name_server "$1"
            reasons="${reasons:+$reasons; }$server: $reason" left_ms=$((left_ms - took_ms))
            shift
          done
          : "${reasons:=ENCAPI_URL names no server}"
        }

        # Sets outcome to found, unknown, outage or refused, for the last answer about a node.
        judge_lookup() {
          outcome=outage
          case $status in
            200) if is_enc_document; then outcome=found; else reason='HTTP 200, but not an ENC document'; fi ;;
            404)
              # Anything on the way can answer 404. Only the bodies of encapi and of the Go encapi mean that there is no such node.
              case ${body%"$nl"} in
                '{"error":"not found","code":"not_found",'*'never held a node'*)
                  reason="$certname is not known to encapi (HTTP 404), but its database has never held a node"
                  ;;
                '{"error":"not found","code":"not_found",'* | '{"error":"not found"}') outcome=unknown ;;
                *) reason="HTTP 404, but not encapi's answer about a node; check the URL" ;;
              esac
              ;;
            '' | 5?? | 408 | 429) ;;
            *) outcome=refused ;;
          esac
        }

        answer() {
          printf '%s' "${body%"$ending"}"
          [ -z "$cache_dir" ] || remember
          exit 0
        }

        on_lookup() {
          judge_lookup
          case $outcome in
            found) if [ -n "$age" ]; then keep_stale; else answer; fi ;;
            unknown)
              [ -z "$cache_dir" ] || forget
              fail "$certname is not known to encapi (HTTP 404)"
              ;;
            refused) refused=yes ;;
          esac
        }

        classify() {
          certname=$1 entry=$cache_dir/$1.yaml refused=''
          ask_in_turn "/api/v1/nodes/$certname/enc$query" on_lookup
          if [ -n "$stale_age" ]; then
            [ -z "$cache_dir" ] || recall
            body=$stale_body age=$stale_age
            answer
          fi
          # A server that turns us away is no outage, and the cache must not hide it.
          [ -z "$cache_dir" ] || [ -n "$refused" ] || recall
          fail "cannot classify $certname: $reasons"
        }

        on_members() {
          case $status:$body in
            '200:{"members":['*']}' | '200:{"members":['*"]}$nl")
              [ -n "$age" ] || { printf '%s\n' "${body%"$nl"}" && exit 0; }
              keep_stale
              ;;
            200:*) reason='HTTP 200, but not a list of members' ;;
            '404:{"error":"there is no role '*) denied=yes ;;
            '409:{"error":"'*) fail "${reason#*, }" ;;
          esac
        }

        # The cache has no part in this, since an old list may be short.
        members() {
          case $1 in '' | *[!A-Za-z0-9_:]*) fail "that is not a role; $usage" 2 ;; esac
          case ${2-any} in '' | *[!A-Za-z0-9_]*) fail "that is not an environment; $usage" 2 ;; esac
          denied=''
          ask_in_turn "/api/v1/roles/$1/members${2:+?environment=$2}" on_members
          # A server that knows no such role may be the current one.
          [ -z "$stale_age" ] || [ -n "$denied" ] || { printf '%s\n' "${stale_body%"$nl"}" && exit 0; }
          fail "cannot list the members of $1: $reasons"
        }

        report() {
          printf '%-7s %s\n' "$1" "$2"
          [ "$1" != FAILED ] || check_status=1
        }

        # report_setting NAME IS_GIVEN SHOWN_VALUE
        report_setting() {
          [ -n "$3" ] || return 0
          case $inherited in *" $1 "*) origin='from the environment' ;; *) origin=${2:+from $config} ;; esac
          report setting "ENCAPI_$1=$3 (${origin:-the default})"
        }

        check_settings() {
          servers=''
          for url in $urls; do
            name_server "$url"
            case $url in *://*) server=${url%%://*}://$server ;; esac
            servers=${servers:+$servers,}$server
          done
          name_server "$proxy"
          report_setting URL "$ENCAPI_URL" "$servers"
          report_setting TIMEOUT "$ENCAPI_TIMEOUT" "$timeout"
          report_setting CLASS_PARAMS "$ENCAPI_CLASS_PARAMS" "$class_params"
          case $inherited:${ENCAPI_TOKEN:+given} in
            *' TOKEN '* | *:given) report_setting TOKEN yes '(not shown)' ;;
            *) report_setting TOKEN_FILE yes "$token_file" ;;
          esac
          report_setting CLIENT_CERT yes "$client_cert"
          report_setting CLIENT_KEY yes "$client_key"
          report_setting CACERT yes "$cacert"
          report_setting PROXY yes "$server"
          report_setting CACHE_DIR yes "$cache_dir"
          [ -n "$cache_dir" ] || return 0
          report_setting CACHE_MAX_AGE "$ENCAPI_CACHE_MAX_AGE" "$max_age"
          existing=$cache_dir
          until [ -e "$existing" ]; do existing=$(dirname -- "$existing"); done
          { [ -d "$existing" ] && [ -w "$existing" ]; } || report FAILED "$(id -un) cannot write to $cache_dir"
        }

        # A lookup of a made-up name tries the token or the certificate too, which /readyz does not.
        check_servers() {
          certname=encapi-enc-check.invalid ENCAPI_PROBE=1
          [ -n "$servers" ] || report FAILED 'ENCAPI_URL names no server'
          for url in $urls; do
            ask "$url" "/api/v1/nodes/$certname/enc" $((timeout * 1000))
            judge_lookup
            name_server "$url"
            case $outcome:$status in
              found:* | unknown:*) report ok "$server answers, in $took_ms ms" ;;
              outage:50[23])
                why=$reason
                ask "$url" /readyz $((timeout * 1000))
                [ "$status:$body" != "200:ok$nl" ] || why="$why; it still answers for the nodes that it knows"
                report FAILED "$server: $why"
                ;;
              *) report FAILED "$server: ${reason#"$certname is not known to encapi (HTTP 404), but "}" ;;
            esac
          done
        }

        # Puppet reads the file itself. For any user but root it would look for it in the home folder, and make folders there.
        check_puppet_conf() {
          conf=${1:-/etc/puppetlabs/puppet/puppet.conf}
          [ -n "${1:-}" ] || [ -e "$conf" ] || conf=/etc/puppet/puppet.conf
          if ! [ -r "$conf" ]; then
            report FAILED "cannot read $conf; name the server's puppet.conf after --check"
            return
          fi
          home=$(mktemp -d) && trap 'rm -rf -- "$home"' EXIT
          if ! printed=$(HOME=$home PATH=$PATH:/opt/puppetlabs/bin puppet config print --color false --section server \
            --confdir "$(dirname -- "$conf")" --config "$conf" autosign external_nodes node_terminus 2>&1); then
            report FAILED "puppet cannot read $conf: ${printed%%"$nl"*}"
            return
          fi
          printed=$nl$printed$nl
          terminus=${printed##*"${nl}node_terminus = "} terminus=${terminus%%"$nl"*}
          command=${printed##*"${nl}external_nodes = "} command=${command%%"$nl"*}
          # shellcheck disable=SC3013
          if [ "$terminus" != exec ] || ! [ "$command" -ef "$0" ]; then
            report FAILED "$conf does not point here: it has node_terminus = $terminus and external_nodes = $command"
          elif ! [ -x "$command" ]; then
            report FAILED "$conf points here, but $(id -un) cannot run $command"
          else
            report ok "$conf points here"
          fi
          case $printed in *"${nl}autosign = true$nl"*) report note "$conf has autosign = true, so a CA here signs every request" ;; esac
        }

        check() {
          check_status=0
          check_settings
          check_servers
          check_puppet_conf "$@"
          exit "$check_status"
        }

        IFS=", 	$nl"
        case $1 in
          --check) shift && check "$@" ;;
          --members) shift && members "$@" ;;
          *) classify "$1" ;;
        esac
      encapi-autosign: |
        #!/bin/sh
        # Puppet's autosign policy executable for encapi. Usage: encapi-autosign CERTNAME < CSR
        #
        # Exit 0 signs. Whatever else happens, an outage too, the request stays unsigned.
        # It takes ENCAPI_URL, ENCAPI_TIMEOUT, ENCAPI_TOKEN, ENCAPI_TOKEN_FILE, ENCAPI_CLIENT_CERT, ENCAPI_CLIENT_KEY,
        # ENCAPI_CACERT and ENCAPI_PROXY as encapi-enc does.
        # Each script is installed by itself, so they share no file.

        set -f
        LC_ALL=C
        nl='
        '

        refuse() {
          printf 'encapi-autosign: not signed: %s\n' "$1" >&2
          exit 1
        }

        # Puppet wants its whole input read, whatever the decision.
        csr=$(cat)

        urls=$ENCAPI_URL timeout=$ENCAPI_TIMEOUT token=$ENCAPI_TOKEN token_file=$ENCAPI_TOKEN_FILE cacert=$ENCAPI_CACERT
        proxy=${ENCAPI_PROXY:-} client_cert=$ENCAPI_CLIENT_CERT client_key=$ENCAPI_CLIENT_KEY
        config=${ENCAPI_CONFIG:-/etc/encapi/enc.conf}
        if [ -n "$ENCAPI_CONFIG" ] || [ -e "$config" ]; then
          [ -r "$config" ] || refuse "cannot read $config"
          # shellcheck source=/dev/null
          . "$config"
        fi
        : "${urls:=${ENCAPI_URL:-http://encapi.encapi.svc.cluster.local}}" "${timeout:=${ENCAPI_TIMEOUT:-10}}"
        : "${token:=$ENCAPI_TOKEN}" "${token_file:=$ENCAPI_TOKEN_FILE}" "${cacert:=$ENCAPI_CACERT}" "${proxy:=$ENCAPI_PROXY}"
        : "${client_cert:=$ENCAPI_CLIENT_CERT}" "${client_key:=$ENCAPI_CLIENT_KEY}"

        [ $# -eq 1 ] || refuse 'usage: encapi-autosign CERTNAME < CSR'
        certname=$1
        case $certname in '' | [.-]* | *[!a-z0-9._-]*) refuse 'that is not a certname' ;; esac
        case $timeout in 0* | *[!0-9]*) refuse 'ENCAPI_TIMEOUT must be a whole number of seconds' ;; esac
        if [ -z "$token" ] && [ -n "$token_file" ]; then
          [ -r "$token_file" ] || refuse "cannot read $token_file"
          read -r token <"$token_file"
        fi
        case ${client_cert:+cert}${client_key:+key} in cert | key) refuse 'set both ENCAPI_CLIENT_CERT and ENCAPI_CLIENT_KEY' ;; esac
        for file in ${client_cert:+"$client_cert" "$client_key"}; do
          [ -r "$file" ] || refuse "cannot read $file"
        done

        IFS=", 	$nl"
        # shellcheck disable=SC2086
        set -- $urls
        reason='ENCAPI_URL names no server'
        for url; do
          # The CSR holds the secret. Like the token, it stays out of the process list, and away from http_proxy.
          direct=''
          case $url in https://*) ;; *) [ -n "$proxy" ] || direct=yes ;; esac
          reply=$(
            curl -q --silent --show-error --globoff --proto '=http,https' --max-time "$(((timeout + $# - 1) / $#))" \
              --header @/dev/fd/3 --data-binary @- --write-out '\n%{http_code}' ${cacert:+--cacert "$cacert"} \
              ${client_cert:+--cert "$client_cert" --key "$client_key"} \
              ${proxy:+--proxy "$proxy"} ${direct:+--noproxy '*'} --url "${url%/}/api/v1/nodes/$certname/autosign" 2>&1 3<<HEADERS <<CSR
        Content-Type: text/plain
        ${token:+Authorization: Bearer $token}
        HEADERS
        $csr
        CSR
          ) && [ "$reply" = "sign $certname$nl${nl}200" ] && exit 0
          reason=${reply%%[![:print:]]*}
          case $reply in '{"error":"'*) reason=${reason#*:\"} reason=${reason%\",\"code*} ;; esac
          # Only a refusal by encapi is final. This route never answers 404, so that comes from a wrong URL or a proxy.
          case $reply in *"${nl}404") reason="HTTP 404; check the URL" ;; '{"error":"'*'","code":"'*"$nl"4??) refuse "$certname: $reason" ;; esac
        done
        if [ -n "$direct" ] && [ -n "${http_proxy:-}${all_proxy:-}${ALL_PROXY:-}" ]; then
          reason="$reason (to send the request through a proxy, set ENCAPI_PROXY)"
        fi
        refuse "$certname: $reason"
