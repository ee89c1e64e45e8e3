# shellcheck shell=sh
# The settings file of an encapi-enc that the gate or an import runs. It reads the compiler's own file. Only if neither
# that nor a wrapper names a server does it take the settings of the operator's shell, and then it says so on stderr.
# No other ENC reads this file, so the first line on stderr tells the gate what it is running.

echo 'encapi: the settings are read by encapi-enc' >&2
compilers_file=${ENCAPI_COMPILER_CONFIG:-/etc/encapi/enc.conf}
if [ -n "${ENCAPI_COMPILER_CONFIG:-}" ] || [ -e "$compilers_file" ]; then
  [ -r "$compilers_file" ] || {
    echo "encapi-enc: cannot read $compilers_file" >&2
    exit 1
  }
  # shellcheck source=/dev/null
  . "$compilers_file"
fi
if [ -z "${ENCAPI_URL:-}" ] && [ -n "${ENCAPI_SHELL_SETTINGS:-}" ]; then
  eval "$ENCAPI_SHELL_SETTINGS"
  echo 'encapi: took the settings of the shell' >&2
fi
