#!/bin/sh
# Installs and builds what a job needs, then runs the command. Usage: setup.sh server|demo|test|bench|node24 [COMMAND...]
#
# A program on PATH is used as it is. A missing one goes into .tools/ with micromamba or conda, else is
# installed with the system's package manager if that needs no password, else the line to run is printed.
set -eu
cd "$(dirname "$0")/.."
job=$1
shift
tools=$PWD/.tools
PATH=$PWD/node_modules/.bin:$PATH
for prefix in postgres tofu ruby kustomize compose hyperfine kubernetes; do PATH=$PATH:$tools/$prefix/bin; done

say() { printf 'setup: %s\n' "$*" >&2; }
have() { command -v "$1" >/dev/null 2>&1; }
is_root() { [ "$(id -u)" -eq 0 ]; }
logged() { mkdir -p "$tools" && "$@" >>"$tools/setup.log" 2>&1 </dev/null; }

# from_conda PREFIX PACKAGE...
from_conda() {
  prefix=$tools/$1
  shift
  for conda in micromamba mamba conda; do
    have "$conda" || continue
    say "installing $* into .tools/ with $conda"
    logged env MAMBA_ROOT_PREFIX="$tools/mamba" "$conda" create -y -p "$prefix" --override-channels -c conda-forge "$@" && return
    say "$conda failed; see .tools/setup.log"
    rm -rf "$prefix"
  done
  return 1
}

# from_system APT_PACKAGE DNF_PACKAGE BREW_PACKAGE; a hyphen where there is none.
from_system() {
  if have apt-get; then
    package=$1 line="apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $1"
  elif have dnf; then
    package=$2 line="dnf install -y $2"
  elif have brew; then
    package=$3 line="brew install $3"
  else
    package=-
  fi
  line_to_run=''
  [ "$package" != - ] || return 1
  case $line in brew*) sudo='' line_to_run=$line ;; *) sudo='sudo -n' line_to_run="sudo sh -c '$line'" ;; esac
  if is_root; then sudo=''; fi
  [ -z "$sudo" ] || $sudo true 2>/dev/null || return 1
  say "installing $package with the system's package manager"
  # shellcheck disable=SC2086
  logged $sudo sh -c "$line"
}

# need PROGRAM CONDA_PREFIX CONDA_PACKAGE APT_PACKAGE DNF_PACKAGE BREW_PACKAGE
need() {
  if [ "$1" = postgres ]; then have_postgres; else have "$1"; fi && return
  [ "$3" != - ] && from_conda "$2" "$3" && return
  from_system "$4" "$5" "$6" && return
  [ "$3" = - ] || : "${line_to_run:=micromamba create -y -p .tools/$2 -c conda-forge $3}"
  say "$1 is missing.${line_to_run:+ To install it, run: $line_to_run}"
  return 1
}

have_postgres() {
  node --input-type=module -e "import { findPostgresBinaries } from './dist/api/private-postgres/binaries.js';
    process.exit(findPostgresBinaries(process.env) ? 0 : 1)"
}

# Under root, Postgres runs as another user, who may be unable to reach this folder.
others_can_enter() {
  folder=$PWD
  while [ "$folder" != / ]; do
    [ -n "$(find "$folder" -prune -perm -001)" ] || return 1
    folder=$(dirname "$folder")
  done
}

need_postgres() {
  from=postgresql
  if is_root && ! others_can_enter; then from=-; fi
  need postgres postgres "$from" postgresql postgresql-server postgresql@17
}

# Tests talk to loopback only, so without conda the providers are fetched here, once.
mirror_from_registry() {
  have tofu || return 0
  mkdir -p "$tools/fetch"
  printf 'provider "null" {}\nprovider "external" {}\n' >"$tools/fetch/main.tf"
  if logged tofu -chdir="$tools/fetch" providers mirror mirror; then
    cp -R "$tools/fetch/mirror/registry.opentofu.org" "$tools/fetch/mirror/registry.terraform.io"
    mv "$tools/fetch/mirror" "$mirror"
  else
    say 'the providers null and external are missing. Install micromamba or conda, and run this again'
  fi
}

# One mirror under both registries' names serves tofu and terraform alike, with no network.
need_tofu() {
  mirror=$tools/providers
  if [ ! -d "$mirror" ] || ! have tofu; then
    if have tofu; then program=''; else program=opentofu; fi
    # shellcheck disable=SC2086
    if from_conda tofu $program terraform-provider-null terraform-provider-external; then
      rm -rf "$mirror" && mkdir -p "$mirror"
      for registry in registry.terraform.io registry.opentofu.org; do
        cp -R "$tools/tofu/plugins/registry.terraform.io" "$mirror/$registry"
      done
    fi
  fi
  have terraform || need tofu tofu - - opentofu opentofu 2>/dev/null ||
    say 'tofu is missing. To install it, run: micromamba create -y -p .tools/tofu -c conda-forge opentofu'
  [ -d "$mirror" ] || [ "$job" = demo ] || mirror_from_registry
  [ -d "$mirror" ] || return 0
  printf 'provider_installation {\n  filesystem_mirror {\n    path = "%s"\n  }\n}\n' "$mirror" >"$tools/tofu.rc"
  export TF_CLI_CONFIG_FILE="$tools/tofu.rc" CHECKPOINT_DISABLE=1
}

installed=node_modules/.package-lock.json
if [ ! -e $installed ] || [ -n "$(find package-lock.json -newer $installed)" ]; then
  say 'installing packages'
  npm ci --include=dev --ignore-scripts --no-audit --no-fund >&2
fi
sh scripts/build.sh --if-stale

case $job in
  server)
    [ -n "${DATABASE_URL:-}${DBHOST:-}${DBPORT:-}${DBUSER:-}${DBPASS:-}${DBNAME:-}${DBSSL:-}" ] || need_postgres
    ;;
  demo)
    need_postgres
    need curl - - curl curl curl
    need_tofu
    ;;
  test)
    # A test whose program stays missing says so and skips, or fails when CI is set.
    need_postgres || true
    need_tofu
    [ -e "$tools/terraform" ] || from_conda terraform terraform=1.5 || say 'Terraform 1.5 is missing; it needs micromamba or conda'
    need curl - - curl curl curl || true
    need openssl - - openssl openssl openssl || true
    need puppet - - puppet-agent puppet - || true
    need eyaml - - hiera-eyaml rubygem-hiera-eyaml - || true
    need r10k - - r10k - - || true
    need ruby ruby ruby ruby ruby ruby || true
    /usr/bin/python3 -c 'import yaml' 2>/dev/null || from_system python3-yaml python3-pyyaml - || say 'PyYAML is missing'
    need kustomize kustomize kustomize - kustomize kustomize || true
    need docker-compose compose docker-compose - docker-compose docker-compose || true
    need chromium-headless-shell - - chromium-headless-shell - - 2>/dev/null || need chromium - - chromium chromium - || true
    if [ "${ON_REQUEST:-}" = kubernetes ] && ! have kube-apiserver; then
      from_conda kubernetes kubernetes-server kubernetes-client etcd || say 'Kubernetes is missing; it needs micromamba or conda'
    fi
    ;;
  bench)
    need_postgres
    need_tofu
    need wrk - - wrk - wrk
    need openssl - - openssl openssl openssl
    need puppet - - puppet-agent puppet -
    need octocatalog-diff - - octocatalog-diff - -
    need puppetserver - - puppetserver - -
    need eyaml - - hiera-eyaml - -
    need hyperfine hyperfine hyperfine hyperfine hyperfine hyperfine
    ;;
  node24)
    [ -x "$tools/node24/bin/node" ] || from_conda node24 nodejs=24 || true
    PATH=$tools/node24/bin:$PATH
    node --version | grep -q '^v24\.' || { say 'Node 24 is missing; it needs micromamba or conda' && exit 1; }
    ;;
esac
[ $# -eq 0 ] || exec "$@"
