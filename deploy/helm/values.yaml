# Values for the Helm chart of Puppet Server or OpenVox. They put encapi-enc and encapi-autosign into
# /docker-custom-entrypoint.d of each server and the terminus on its ruby-load-path, and change no classification.
# docs/kubernetes.md says how to use them.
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
        # The console shows which compilers ask. A lookup from a terminal is a person's, unless Puppet Server runs in that terminal.
        compiler='' parent=''
        if ! { true </dev/tty; } 2>/dev/null || { read -r parent <"/proc/$PPID/comm" && [ "$parent" = java ]; } 2>/dev/null; then
          { read -r compiler </proc/sys/kernel/hostname; } 2>/dev/null || compiler=$(uname -n)
        fi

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

        # ask URL PATH MILLISECONDS [JSON] sets status, which is empty if no whole answer came, body, age, took_ms, and reason.
        ask() {
          thousandths=$(($3 % 1000 + 1000))
          direct=''
          case $1 in https://*) ;; *) [ -z "$token" ] || [ -n "$proxy" ] || direct=yes ;; esac
          # The headers come on stdin, which keeps the token out of the process list.
          reply=$(
            exec curl -q --silent --show-error --globoff --proto '=http,https' --header @- --include --suppress-connect-headers \
              --max-time "$(($3 / 1000)).${thousandths#1}" --write-out '\n%{http_code} %{time_total}' \
              ${cacert:+--cacert "$cacert"} ${proxy:+--proxy "$proxy"} ${direct:+--noproxy '*'} \
              ${client_cert:+--cert "$client_cert" --key "$client_key"} ${4:+--data "$4"} --url "${1%/}$2" 2>&1 <<EOF
        ${token:+Authorization: Bearer $token}
        ${4:+Content-Type: application/json}
        ${ENCAPI_PROBE:+Encapi-Probe: 1}
        ${compiler:+Encapi-Compiler: $compiler}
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

        # The terminus sends its lookups by POST, which needs a credential also where reads do not.
        check_sending_facts() {
          for url in $urls; do
            ask "$url" "/api/v1/nodes/$certname/enc" $((timeout * 1000)) '{}'
            judge_lookup
            name_server "$url"
            case $outcome:$status in
              found:* | unknown:*) report ok "$server accepts facts from this compiler" ;;
              *:40[13]) report FAILED "$server: $reason; the terminus needs a token with the scope compiler, or a compiler's certificate" ;;
              *:405) report FAILED "$server: $reason; this server is too old for the terminus, so upgrade it" ;;
              *) report FAILED "$server did not take facts: $reason" ;;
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
          if [ "$terminus" = encapi ]; then
            report ok "$conf names encapi's terminus"
            check_sending_facts
          elif [ "$terminus" != exec ] || ! [ "$command" -ef "$0" ]; then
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
      encapi-terminus: |
        # frozen_string_literal: true

        # Puppet's node terminus for encapi: `node_terminus = encapi`. It belongs in a folder on Puppet Server's ruby-load-path.
        #
        # It has the settings, failover, deadline, cache and 404 rule of encapi-enc, and also sends the facts that rules read.
        # Run as a program, it checks that it is installed and that encapi accepts its credential:
        #
        #   puppetserver ruby THIS_FILE [CERTNAME]
        #
        # It needs only the standard library of Ruby 2.6, which is what the JRuby of Puppet Server 7 has.

        # Puppet looks in the modules of the request's environment first, and then uses what it found for every environment. So a
        # module's copy gives way to the one that was checked and installed.
        installed = $LOAD_PATH.map { |root| File.join(root, 'puppet/indirector/node/encapi.rb') }.find { |path| File.file?(path) }
        if installed && $PROGRAM_NAME != __FILE__ && !File.identical?(installed, __FILE__)
          load installed
          return
        end

        require 'digest'
        require 'fileutils'
        require 'json'
        require 'net/http'
        require 'openssl'
        require 'securerandom'
        require 'socket'
        require 'strscan'
        require 'timeout'
        require 'puppet' unless defined?(Puppet::Node)
        require 'puppet/indirector/node/exec' unless Puppet::Node.const_defined?(:Exec, false)

        # It inherits from the exec terminus so that both make the same node of a document.
        class Puppet::Node::Encapi < Puppet::Node::Exec
          desc 'Asks encapi for the classification of a node, and sends it the facts and trusted data that its rules read.'

          class Failure < Puppet::Error; end
          # encapi says that there is no such node.
          class NotKnown < Failure; end
          # Only a lookup that brings facts can be answered.
          class FactsUnknown < Failure; end
          # One server gave no whole reply.
          class NoReply < StandardError; end

          CERTNAME = /\A(?![.-])[A-Za-z0-9._+@:=~,-]+\z/.freeze
          # Puppet compiles an empty catalog from any YAML map, a proxy's error included. encapi writes enc_role on the last
          # line, so a body that was cut off fails this too.
          DOCUMENT = /\A(?:---\n)?classes:\n[- ].*\nparameters:.*\n(?:  ){1,2}enc_role:.*\n\z/m.freeze
          NO_PATHS = { 'facts' => {}.freeze, 'trusted' => {}.freeze }.freeze

          # An ENC document, its age in seconds if it is not current, and the paths whose values it was given for.
          Answer = Struct.new(:document, :age, :paths)

          def self.now
            Process.clock_gettime(Process::CLOCK_MONOTONIC)
          end

          # Reads the assignments of enc.conf as sh does. It refuses whatever sh would expand or run, rather than misread it.
          class Assignments
            NAME = /[A-Za-z_][A-Za-z0-9_]*/.freeze
            BLANKS = /(?:[ \t]|\\\n)+/.freeze
            END_OF_WORD = /[ \t\n]|\z/.freeze

            attr_reader :values, :exported

            def initialize(path, text)
              @path = path
              @scanner = StringScanner.new(text)
              @values = {}
              @exported = []
              read_line until @scanner.eos?
            end

            private

            def read_line
              @scanner.skip(BLANKS)
              exports = @scanner.skip(/export#{BLANKS}/o)
              until @scanner.skip(/(?:#[^\n]*)?(?:\n|\z)/)
                name = @scanner.scan(NAME) || refuse
                @exported << name if exports
                if @scanner.skip(/=/) then @values[name] = read_word
                elsif !exports || !@scanner.match?(END_OF_WORD) then refuse
                end
                @scanner.skip(BLANKS)
              end
            end

            def read_word
              word = String.new
              word << read_piece(word) until @scanner.match?(END_OF_WORD)
              word.force_encoding(Encoding::UTF_8)
            end

            def read_piece(before)
              if @scanner.scan(/'([^']*)'/) then @scanner[1]
              elsif @scanner.scan(/"((?:[^"\\$`]|\\.)*)"/m) then @scanner[1].gsub(/\\(?:\n|([$`"\\]))/, '\1')
              elsif @scanner.scan(/\\(?:\n|(.))/) then @scanner[1].to_s
              # sh expands a tilde at the start of a value and after a colon.
              elsif @scanner.match?(/~/) && (before.empty? || before.end_with?(':')) then refuse
              else @scanner.scan(/[^'"\\$`;&|<>()\r\0]/) || refuse
              end
            end

            # The line itself is not shown, since it may hold a token.
            def refuse
              line = @scanner.string.byteslice(0, @scanner.pos).count("\n") + 1
              raise Failure, "#{@path}, line #{line}: the terminus reads only NAME=value, with quotes, export and comments. " \
                             'Write the value out, with no variable, command or carriage return'
            end
          end

          # The settings of encapi-enc. Each lookup reads them again, so a change needs no restart.
          class Settings
            DEFAULT_FILE = '/etc/encapi/enc.conf'
            DEFAULT_URL = 'http://encapi.encapi.svc.cluster.local'

            attr_reader :urls, :timeout, :max_age, :class_params, :token, :client_cert, :client_key

            # Puppet Server hides the variables of its process from ENV.
            def self.variable(name)
              value = (java.lang.System.getenv(name) if RUBY_PLATFORM == 'java') || ENV[name]
              value unless value.nil? || value.empty?
            end

            def self.read(path)
              File.binread(path)
            rescue SystemCallError, IOError
              raise Failure, "cannot read #{path}"
            end

            def self.current
              path = variable('ENCAPI_CONFIG')
              text = path || File.exist?(DEFAULT_FILE) ? read(path || DEFAULT_FILE) : ''
              parsed = @parsed
              parsed = @parsed = [text, Assignments.new(path || DEFAULT_FILE, text)] unless parsed&.first == text
              new(parsed.last)
            end

            def initialize(file)
              @file = file
              @urls = (self['URL'] || DEFAULT_URL).scan(/[^, \t\n]+/)
              @timeout = seconds('TIMEOUT', '10', /\A[1-9]\d*\z/)
              @max_age = seconds('CACHE_MAX_AGE', '86400', /\A\d+\z/)
              @class_params = read_class_params
              @token = read_token
              files = [self['CLIENT_CERT'], self['CLIENT_KEY']].compact
              raise Failure, 'set both ENCAPI_CLIENT_CERT and ENCAPI_CLIENT_KEY' if files.size == 1

              @client_cert, @client_key = files.map { |path| Settings.read(path) }
            end

            def [](name)
              value = Settings.variable("ENCAPI_#{name}") || @file.values["ENCAPI_#{name}"]
              value unless value == ''
            end

            # The proxy that curl would use, except that http_proxy and all_proxy never get a request in clear.
            def proxy_for(uri)
              proxy = self['PROXY'] || (curl_variable('https_proxy', 'HTTPS_PROXY', 'all_proxy', 'ALL_PROXY') if uri.scheme == 'https')
              return unless proxy

              exceptions = curl_variable('no_proxy', 'NO_PROXY') || ''
              proxy if exceptions != '*' && URI::Generic.use_proxy?(uri.hostname, uri.hostname, uri.port, exceptions)
            end

            def ignores_proxy?(url)
              !url.start_with?('https://') && !self['PROXY'] && curl_variable('http_proxy', 'all_proxy', 'ALL_PROXY')
            end

            private

            # The first of these variables that a program would inherit from a shell that has read the file.
            def curl_variable(*names)
              values = names.map do |name|
                inherited = Settings.variable(name)
                @file.values.fetch(name, inherited) if inherited || @file.exported.include?(name)
              end
              values.find { |value| value && !value.empty? }
            end

            def seconds(name, default, pattern)
              text = self[name] || default
              raise Failure, "ENCAPI_#{name} must be a whole number of seconds" unless pattern.match?(text)

              text.to_i
            end

            def read_class_params
              case self['CLASS_PARAMS']
              when 'true', 'True', 'TRUE', '1' then true
              when 'false', 'False', 'FALSE', '0', nil then false
              else raise Failure, 'ENCAPI_CLASS_PARAMS must be true or false'
              end
            end

            def read_token
              token = (self['TOKEN'] || (self['TOKEN_FILE'] && Settings.read(self['TOKEN_FILE'])[/.*/])).to_s.b.strip
              # Net::HTTP would quote such a token in its error, which the agent sees.
              raise Failure, 'the token has a line break in it' if token.match?(/[\r\n]/)

              token unless token.empty?
            end
          end

          # What Puppet's request says about the host, as far as it can be believed.
          class Host
            TRUSTED_KEYS = %w[authenticated certname domain extensions external hostname].freeze
            # JavaScript rounds integers outside this range.
            EXACT = (1 - 2**53..2**53 - 1).freeze

            attr_reader :certname

            def self.of(request)
              facts = request.options[:facts]
              values = facts.values if facts.is_a?(Puppet::Node::Facts) && !facts.values.empty?
              context = Puppet.lookup(:trusted_information) { nil }
              trusted = context if verified?(context, request.key) && !from_fact?(context, values, request)
              own_run = trusted && !trusted.is_a?(Hash) && request.options[:transaction_uuid]
              probe = !own_run && (values || trusted || context.is_a?(Hash))
              new(request.key, facts: values, trusted: trusted, probe: probe, first_request: request.remote? && !values)
            end

            # auth.conf may let a certificate ask about another node, which must not get that certificate's extensions.
            def self.verified?(trusted, certname)
              trusted_value(trusted, 'authenticated') == 'remote' && trusted_value(trusted, 'certname') == certname
            end

            # The v4 catalog route gives a Hash, which is the fact named `trusted` if the request has no trusted_facts. That route
            # may then ask again with newer facts and the same Hash, and only then does it name a configured_environment.
            def self.from_fact?(trusted, facts, request)
              return false unless trusted.is_a?(Hash)
              return !Thread.current[:encapi_trusted].equal?(trusted) if request.options.key?(:configured_environment)

              from_fact = facts && facts['trusted'] == trusted
              Thread.current[:encapi_trusted] = from_fact ? nil : trusted
              from_fact
            end

            # `to_h` would run trusted_external_command, whether or not a rule reads its output.
            def self.trusted_value(trusted, key)
              return trusted[key] if trusted.is_a?(Hash)

              trusted.public_send(key) if TRUSTED_KEYS.include?(key) && trusted.respond_to?(key)
            end

            def initialize(certname, facts: nil, trusted: nil, probe: false, first_request: false)
              @certname = certname
              @facts = facts
              @trusted = trusted
              @probe = probe
              @first_request = first_request
            end

            def facts?
              !@facts.nil?
            end

            def probe?
              @probe
            end

            # An agent first asks for its node, without facts, only to learn its environment.
            def first_request?
              @first_request
            end

            # The body of a lookup. A part that is not known is left out. Equal values give equal text, which the server relies on.
            def values_at(paths)
              parts = {}
              parts['facts'] = pick(paths['facts']) { |key| @facts[key] } if @facts
              parts['trusted'] = pick(paths['trusted']) { |key| Host.trusted_value(@trusted, key) } if @trusted
              parts
            end

            private

            def pick(paths)
              paths.keys.sort.to_h do |path|
                first, *steps = paths[path]
                [path, sendable(steps.reduce(yield(first)) { |value, step| follow(value, step) })]
              end
            end

            def follow(value, step)
              return value[step] if value.is_a?(Hash) && step.is_a?(String)

              value[step] if value.is_a?(Array) && step.is_a?(Integer) && step.abs <= value.size
            end

            def sendable(value)
              case value
              when nil then nil
              when Hash then {}
              when Array then value.reject { |item| item.nil? || item.is_a?(Hash) || item.is_a?(Array) }.map { |item| scalar(item) }
              else scalar(value)
              end
            end

            def scalar(value)
              case value
              when true, false then value
              when Integer then EXACT.cover?(value) ? value : value.to_s
              when Numeric then value.to_f.finite? ? value.to_f : value.to_s
              else text(value.to_s)
              end
            end

            # JSON cannot hold bytes that are not UTF-8, and Postgres cannot hold NUL.
            def text(string)
              unlabelled = [Encoding::BINARY, Encoding::US_ASCII].include?(string.encoding)
              utf8 = unlabelled ? string.dup.force_encoding(Encoding::UTF_8) : string.encode(Encoding::UTF_8, invalid: :replace, undef: :replace)
              utf8.scrub.tr("\0", "\uFFFD")
            end
          end

          # One host's entry in the cache that encapi-enc keeps too: the line "# TIME FORM CERTNAME", and the answer, which was
          # last known to be current at that time. If the answer was given for facts, the line goes on with a digest of their
          # values and with their paths. encapi-enc does not use such an entry.
          class CacheEntry
            HEADER = /\A# (?<time>[1-9]\d*) (?<form>\w+)(?: (?<certname>\S+)(?: (?<digest>\h{64}) (?<paths>\{.*\}))?)?\n/.freeze

            # Its message says why the entry cannot be used.
            class Unusable < StandardError; end
            class ForOtherFacts < Unusable; end

            def initialize(settings, host)
              @folder = settings['CACHE_DIR']
              @path = File.join(@folder, "#{host.certname}.yaml")
              @form = settings.class_params ? 'map' : 'list'
              @max_age = settings.max_age
              @host = host
            end

            # The answer, or nil if there is none for this host and form.
            def recall
              header = read
              # Entries of encapi 0.1 name no node.
              return unless header && header[:form] == @form && [nil, @host.certname].include?(header[:certname])
              raise Unusable, "the cached answer cannot be replaced, so it may be out of date; make #{@folder} writable" unless replaceable?
              raise Unusable, 'the cached answer is damaged' unless DOCUMENT.match?(header.post_match)

              age = Time.now.to_i - header[:time].to_i
              raise Unusable, "the cached answer is #{age} seconds old, past the limit of #{@max_age}" unless age.between?(0, @max_age)

              check_facts(header) if header[:digest]
              Answer.new(header.post_match, age)
            end

            # The catalog's lookup follows the first request, and its answer is the one to keep. Where rules read facts, only
            # an answer for known facts is kept.
            def remember(answer)
              return if @host.first_request?
              return if !@host.facts? && (answer.paths != NO_PATHS || read&.[](:digest))

              header = ['#', Time.now.to_i - answer.age.to_i, @form, @host.certname]
              header.push(digest(answer.paths), JSON.generate(answer.paths)) unless answer.paths == NO_PATHS
              replace("#{header.join(' ')}\n".b + answer.document)
            end

            # An entry that cannot be removed is emptied, so that it does not outlive a newer answer.
            def forget
              FileUtils.rm_f(@path)
              File.truncate(@path, 0) if File.exist?(@path)
            rescue SystemCallError, IOError => e
              Puppet.warning("encapi: cannot remove #{@path}: #{e.message}")
            end

            private

            def read
              HEADER.match(File.binread(@path))
            rescue SystemCallError, IOError
              nil
            end

            def replaceable?
              File.writable?(@folder) && File.open(@path, 'a') { true }
            rescue SystemCallError, IOError
              false
            end

            def check_facts(header)
              paths = Lookup.paths_in(header[:paths])
              raise Unusable, 'the cached answer is damaged' unless paths
              raise ForOtherFacts, 'the cached answer was given for other facts' unless digest(paths) == header[:digest]
            end

            def digest(paths)
              Digest::SHA256.hexdigest(JSON.generate(@host.values_at(paths).reject { |_, values| values.empty? }))
            end

            def replace(text)
              draft = File.join(@folder, ".draft.#{SecureRandom.hex(8)}")
              FileUtils.mkdir_p(@folder, mode: 0o700) unless File.directory?(@folder)
              File.open(draft, File::WRONLY | File::CREAT | File::EXCL, 0o600) { |file| file.binmode.write(text) }
              File.rename(draft, @path)
            rescue SystemCallError, IOError => e
              Puppet.warning("encapi: cannot write #{@path}: #{e.message}")
              FileUtils.rm_f(draft)
              forget
            end
          end

          # The connections that are kept open between lookups. Threads may share it.
          class Connections
            # encapi closes a connection later than this, and firewalls forget one later still.
            IDLE_SECONDS = 30
            CLOSED = [IOError, Errno::ECONNRESET, Errno::ECONNABORTED, Errno::EPIPE, OpenSSL::SSL::SSLError].freeze
            PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----/m.freeze

            # All that a connection is made from. It holds the text of the certificates, so a renewed one makes another route.
            Route = Struct.new(:scheme, :host, :port, :proxy, :ca, :cert, :key)
            Idle = Struct.new(:route, :http, :since)

            # Net::HTTP would open a closed connection again by itself, with a name lookup that the deadline cannot end.
            class SingleConnection < Net::HTTP
              private

              def connect
                started? ? raise(EOFError, 'the server closed the connection') : super
              end
            end

            def initialize
              @idle = []
              @lock = Mutex.new
            end

            # The whole response by the deadline, or NoReply.
            def exchange(route, request, deadline)
              kept = take(route)
              begin
                return send_on(kept, route, request, deadline) if kept
              rescue *CLOSED
                # The server has closed it. A lookup changes nothing that a second one would not.
              end
              send_on(connect(route, deadline), route, request, deadline)
            rescue StandardError => e
              raise NoReply, e.message
            end

            private

            def seconds_until(deadline)
              seconds = deadline - Puppet::Node::Encapi.now
              seconds.positive? ? seconds : raise(NoReply, 'timed out')
            end

            # Nothing can interrupt the lookup of a host name, so it runs on a thread that can be left behind at the deadline.
            def connect(route, deadline)
              http = connection(route)
              seconds = seconds_until(deadline)
              # These limits only end a thread that was left behind.
              http.open_timeout = http.read_timeout = http.write_timeout = seconds + 1
              worker = Thread.new do
                http.start
              rescue StandardError => e
                e
              end
              raise NoReply, 'timed out' unless worker.join(seconds)

              worker.value.is_a?(Exception) ? raise(worker.value) : http
            end

            # Net::HTTP limits only each single read, which a body that drips would outlast.
            def send_on(http, route, request, deadline)
              seconds = seconds_until(deadline)
              http.read_timeout = http.write_timeout = seconds + 1
              response = Timeout.timeout(seconds, NoReply, 'timed out') { http.request(request) }
              # Net::HTTP takes a body that ends early for a whole one.
              missing = response.chunked? ? 0 : response.content_length.to_i - response.body.to_s.bytesize
              raise NoReply, "the reply was cut off with #{missing} bytes remaining" if missing.positive?

              # After a stale answer or a server's error, a new connection may reach a better replica behind the same address.
              keeps = response.code.to_i < 500 && !response['age']
              @lock.synchronize { @idle << Idle.new(route, http, Puppet::Node::Encapi.now) } if keeps
              response
            ensure
              close(http) unless keeps
            end

            def take(route)
              oldest = Puppet::Node::Encapi.now - IDLE_SECONDS
              expired = nil
              found = @lock.synchronize do
                expired, @idle = @idle.partition { |idle| idle.since < oldest }
                index = @idle.rindex { |idle| idle.route == route }
                @idle.delete_at(index) if index
              end
              expired.each { |idle| close(idle.http) }
              found&.http
            end

            def close(http)
              http.finish if http.started?
            rescue *CLOSED
              nil
            end

            def connection(route)
              http = SingleConnection.new(route.host, route.port, *proxy_arguments(route.proxy))
              http.keep_alive_timeout = IDLE_SECONDS
              http.max_retries = 0
              secure(http, route) if route.scheme == 'https'
              http
            end

            # Without an argument, Net::HTTP would use http_proxy.
            def proxy_arguments(proxy)
              return [nil] unless proxy

              uri = Lookup.parse_url(proxy)
              raise NoReply, 'the terminus can use only an http:// proxy' unless uri&.scheme == 'http'

              # 1080 is curl's default.
              [uri.hostname, proxy.match?(%r{:\d+/?\z}) ? uri.port : 1080, *Lookup.login_of(uri)]
            end

            def secure(http, route)
              http.use_ssl = true
              http.verify_mode = OpenSSL::SSL::VERIFY_PEER
              http.cert_store = store = OpenSSL::X509::Store.new
              route.ca ? certificates(route.ca, 'ENCAPI_CACERT').each { |ca| store.add_cert(ca) } : store.set_default_paths
              return unless route.cert

              http.cert, *chain = certificates(route.cert, 'ENCAPI_CLIENT_CERT')
              http.extra_chain_cert = chain if chain.any? && http.respond_to?(:extra_chain_cert=)
              # With no password given, OpenSSL would ask for one on the terminal.
              http.key = OpenSSL::PKey.read(route.key, '')
            end

            def certificates(text, setting)
              found = text.scan(PEM_CERTIFICATE).uniq.map { |pem| OpenSSL::X509::Certificate.new(pem) }
              found.empty? ? raise(NoReply, "#{setting} holds no certificate") : found
            end
          end

          # What outlasts a lookup: the connections, and the paths that rules read, by part and with their steps.
          Memory = Struct.new(:connections, :paths, :paths_outdated)

          # One lookup, which asks each server in turn and then the cache.
          class Lookup
            # Replicas behind one address can read different paths for a moment.
            MOST_ATTEMPTS = 4
            CREDENTIAL = 'the terminus needs a token with the scope compiler in ENCAPI_TOKEN or ENCAPI_TOKEN_FILE, ' \
                         'or the certificate of a compiler in ENCAPI_CLIENT_CERT'

            # As for curl, the scheme may be left out.
            def self.parse_url(url)
              uri = URI.parse(url.include?('://') ? url : "http://#{url}")
              uri if uri.is_a?(URI::HTTP) && !uri.hostname.to_s.empty?
            rescue URI::Error
              nil
            end

            def self.login_of(uri)
              [uri.user, uri.password].map { |text| text && URI.decode_www_form_component(text.gsub('+', '%2B')) }
            end

            def self.object_in(json)
              object = JSON.parse(json.dup.force_encoding(Encoding::UTF_8).scrub)
              object.is_a?(Hash) ? object : {}
            rescue JSON::ParserError
              {}
            end

            def self.paths_in(json)
              paths = object_in(json).slice(*NO_PATHS.keys)
              paths if paths.size == NO_PATHS.size && paths.values.all? { |part| part.is_a?(Hash) && part.values.all?(Array) }
            end

            def initialize(host, memory)
              @host = host
              @memory = memory
              @settings = Settings.current
              @probe = host.probe? || @settings['PROBE']
              @cache = CacheEntry.new(@settings, host) if @settings['CACHE_DIR'] && !@probe
              @reasons = []
            end

            def document
              deadline = Puppet::Node::Encapi.now + @settings.timeout
              @settings.urls.each_with_index do |url, index|
                now = Puppet::Node::Encapi.now
                # An equal share of the time left, so that a stalled server cannot use up the turn of the next.
                answer = ask(url, now + (deadline - now) / (@settings.urls.size - index))
                return keep(answer) if answer
              end
              @reasons << 'ENCAPI_URL names no server' if @reasons.empty?
              without_current_answer
            end

            private

            def keep(answer)
              @cache&.remember(answer)
              answer.document
            end

            def without_current_answer
              # A server that turns us away is no outage, and the cache must not hide it.
              cached = recall if @stale || !@refused
              # Both ages are rounded, so a cached copy of the stale answer itself can look a little younger.
              if cached && (!@stale || cached.age + 2 < @stale.age)
                Puppet.warning("encapi: using a cached answer, #{cached.age} seconds old, for #{@host.certname}: #{@reasons.join('; ')}")
                return cached.document
              end
              return keep(@stale) if @stale

              raise @needs_facts ? FactsUnknown : Failure, "cannot classify #{@host.certname}: #{@reasons.join('; ')}"
            end

            def recall
              @cache&.recall
            rescue CacheEntry::Unusable => e
              @needs_facts = true if e.is_a?(CacheEntry::ForOtherFacts)
              @reasons << e.message
              nil
            end

            # Gives a current answer, or notes why this server has none.
            def ask(url, deadline)
              @url = url
              @deadline = deadline
              judge(post_facts)
            rescue NoReply => e
              hint = ' (to send the lookup through a proxy, set ENCAPI_PROXY)' if @settings.ignores_proxy?(url)
              note("#{e.message}#{hint}")
            end

            def post_facts
              fetch_paths if @memory.paths_outdated
              @paths = @memory.paths
              response = post
              (MOST_ATTEMPTS - 1).times do
                break unless response.code == '428' && error_in(response)['code'] == 'facts_needed'

                failed = fetch_paths
                return failed if failed

                @paths = @paths.merge(@memory.paths) { |_, sent, read| sent.merge(read) }
                response = post
              end
              # A body that is too large gets no header, though the rule that read the large value may be gone.
              @memory.paths_outdated = true if response['encapi-unread-facts'] || response.code == '413'
              response
            end

            def post
              query = '?class_params=true' if @settings.class_params
              request(Net::HTTP::Post, "/api/v1/nodes/#{@host.certname}/enc#{query}", JSON.generate(@host.values_at(@paths)))
            end

            # Gives the response if it is an error, and otherwise nil.
            def fetch_paths
              response = request(Net::HTTP::Get, '/api/v1/fact-paths')
              raise NoReply, 'HTTP 404 for the paths that rules read; check the URL' if response.code == '404'
              return response unless response.code == '200'

              @memory.paths = Lookup.paths_in(response.body.to_s) || raise(NoReply, 'HTTP 200, but not the paths that rules read')
              @memory.paths_outdated = false
              nil
            end

            def request(kind, path, body = nil)
              uri = Lookup.parse_url(@url) || raise(NoReply, 'that is not an http or https URL')
              message = kind.new(uri.path.chomp('/') + path, 'Accept-Encoding' => 'identity', 'User-Agent' => 'encapi-terminus')
              message.basic_auth(*Lookup.login_of(uri)) if uri.user
              message['Authorization'] = "Bearer #{@settings.token}" if @settings.token
              message['Encapi-Probe'] = '1' if @probe
              message['Encapi-Compiler'] = Socket.gethostname
              message['Content-Type'] = 'application/json' if body
              message.body = body
              @memory.connections.exchange(route_to(uri), message, @deadline)
            end

            def route_to(uri)
              ca = Settings.read(@settings['CACERT']) if uri.scheme == 'https' && @settings['CACERT']
              Connections::Route.new(uri.scheme, uri.hostname, uri.port, @settings.proxy_for(uri), ca, @settings.client_cert, @settings.client_key)
            rescue Failure => e
              raise NoReply, e.message
            end

            def judge(response)
              case response.code.to_i
              when 200 then judge_document(response)
              when 404 then judge_not_found(response.body.to_s.b.chomp)
              when 408, 429, 500..599 then note(describe(response))
              else
                @refused = true
                @needs_facts = true if response.code == '409' && error_in(response)['code'] == 'facts_unknown'
                note([describe(response), remedy(response)].compact.join('; '))
              end
            end

            def judge_document(response)
              answer = Answer.new(response.body.to_s.b, response['age']&.[](/\d*/)&.to_i, @paths)
              return note('HTTP 200, but not an ENC document') unless DOCUMENT.match?(answer.document)
              return answer unless answer.age

              # A later server may still have a current answer.
              @stale = answer unless @stale && @stale.age <= answer.age
              note("its answer is #{answer.age} seconds old")
            end

            # Anything on the way can answer 404. Only the bodies of encapi and of the Go encapi mean that there is no such node.
            def judge_not_found(body)
              unknown = "#{@host.certname} is not known to encapi (HTTP 404)"
              from_encapi = body.start_with?('{"error":"not found","code":"not_found",') || body == '{"error":"not found"}'
              return note("HTTP 404, but not encapi's answer about a node; check the URL") unless from_encapi
              return note("#{unknown}, but its database has never held a node") if body.include?('never held a node')

              @cache&.forget
              raise NotKnown, unknown
            end

            def remedy(response)
              case response.code
              when '401', '403' then key_unfit_for_jruby? ? "Puppet Server's JRuby presents a certificate only if it has an RSA key" : CREDENTIAL
              when '405' then 'this server is too old for the terminus, so upgrade it'
              when '413'
                path, = @host.values_at(@paths).values.flat_map(&:to_a).max_by { |_, value| JSON.generate([value]).bytesize }
                "the largest value that a rule reads is that of #{path}" if path
              end
            end

            def key_unfit_for_jruby?
              return false unless RUBY_PLATFORM == 'java' && @settings.client_cert

              !OpenSSL::X509::Certificate.new(@settings.client_cert).public_key.is_a?(OpenSSL::PKey::RSA)
            rescue OpenSSL::OpenSSLError
              # JRuby 9.3 cannot even read an elliptic key out of a certificate.
              true
            end

            def error_in(response)
              Lookup.object_in(response.body.to_s)
            end

            def describe(response)
              ["HTTP #{response.code}", *[error_in(response)['error']].grep(String)].join(', ')
            end

            # The agent sees these reasons, so the server is named without its password.
            def note(reason)
              server = @url.sub(%r{\A.*?://}, '').sub(/\A.*@/, '').chomp('/')
              @reasons << "#{server}: #{reason.dup.force_encoding(Encoding::UTF_8).scrub[/[[:print:]]*/]}"
              nil
            end
          end

          # Looks a node up as a probe, or without a certname a made-up one. Gives what it found, or raises Failure.
          def self.check(certname = nil)
            folder = File.dirname(__FILE__)
            unless $LOAD_PATH.any? { |root| File.identical?(File.join(root, 'puppet/indirector/node'), folder) }
              raise Failure, "#{folder} is not puppet/indirector/node in a folder on the load path, which is #{$LOAD_PATH.join(', ')}"
            end

            new.document_for(Host.new(certname || 'encapi-enc-check.invalid', probe: true))
            "encapi accepts the terminus#{", and classifies #{certname}" if certname}"
          rescue FactsUnknown
            "encapi accepts the terminus, and needs the facts of #{certname}, which its next run will send"
          rescue NotKnown
            certname ? raise : 'encapi accepts the terminus'
          end

          def initialize
            super
            @memory = Memory.new(Connections.new, NO_PATHS, false)
          end

          def find(request)
            host = Host.of(request)
            result = translate(request.key, document_for(host))
            result[:environment] ||= request.environment
            facts = request.options[:facts]
            create_node(request.key, result, facts.is_a?(Puppet::Node::Facts) ? facts : nil)
          rescue Failure => e
            # The run goes on to ask for its catalog, which brings the facts and can still change the environment.
            return Puppet::Node.new(request.key, environment: request.environment) if e.is_a?(FactsUnknown) && host.first_request?

            raise Puppet::Error, "Failed to find #{request.key} via encapi: #{e.message}"
          end

          def document_for(host)
            # The gate knows a repointed server by these words of encapi-enc.
            raise Failure, 'encapi-enc: that is not a certname' unless CERTNAME.match?(host.certname.to_s.b)

            Lookup.new(host, @memory).document.dup.force_encoding(Encoding::UTF_8)
          end
        end

        if $PROGRAM_NAME == __FILE__
          begin
            puts "ok      #{Puppet::Node::Encapi.check(ARGV.first)}"
          rescue Puppet::Node::Encapi::Failure => e
            puts "FAILED  #{e.message}"
            exit 1
          end
        end
      encapi-install-terminus.sh: |
        #!/bin/sh
        # A server that does not use the terminus must start without it, so only repoint-terminus.yaml insists on it.
        folder=${ENCAPI_RUBY_LOAD_PATH:-/opt/puppetlabs/puppet/lib/ruby/vendor_ruby}/puppet/indirector/node
        umask 022
        { mkdir -p "$folder" && cat "$(dirname "$0")/encapi-terminus" >"$folder/encapi.rb"; } ||
          echo "encapi's terminus is not installed, since $(id -un) cannot write to $folder" >&2
