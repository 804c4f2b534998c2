#!/bin/sh
# Install whichever of PostgreSQL, PgBouncer, Redis, Node and Chromium the tests lack. No service is started or changed.
# With the argument `java`, a JDK too, for one member of the zoo.
set -eu

also="${1:-}"
tools="$(cd "$(dirname "$0")/.." && pwd)/.tools"
PATH="$tools/bin:$PATH"

has() { command -v "$1" >/dev/null 2>&1; }

has_postgresql() {
    has initdb && return
    has pg_config && [ -x "$(pg_config --bindir 2>/dev/null)/initdb" ] && return
    ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1
}

has_redis() {
    has redis-server && return
    # Debian's redis-server is a link to this program, which comes in a package that has no service.
    has redis-check-rdb && mkdir -p "$tools/bin" && ln -sf "$(command -v redis-check-rdb)" "$tools/bin/redis-server"
}

find_missing() {
    missing=""
    has_postgresql || missing="$missing postgresql"
    has pgbouncer || missing="$missing pgbouncer"
    has_redis || missing="$missing redis"
    has node || missing="$missing node"
    has chromium || missing="$missing chromium"
    [ "$also" != java ] || has javac || missing="$missing java"
}

as_root() {
    if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

apt_install() {
    as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
        apt-get install -y -qq --no-install-recommends --no-upgrade -o DPkg::Lock::Timeout=120 "$@" >/dev/null
}

# Debian's server packages would enable a service. Unpacking one does not.
unpack() {
    libraries=$(apt-cache depends "$1" | sed -n 's/^ *Depends: \(lib.*\|tzdata\)$/\1/p')
    # shellcheck disable=SC2086  # one word per package
    apt_install $libraries || return
    mkdir -p "$tools/bin" "$tools/debian"
    (cd "$tools/debian" && apt-get download -qq "$1" && dpkg-deb -x "$1"_*.deb . && rm "$1"_*.deb)
}

unpack_postgresql() {
    unpack "$(apt-cache depends postgresql | sed -n 's/^ *Depends: \(postgresql-[0-9]*\)$/\1/p')" || return
    ln -sf "$tools"/debian/usr/lib/postgresql/*/bin/initdb "$tools/bin/initdb"
}

install_from_debian() {
    as_root apt-get update -qq || return
    for program in $missing; do
        case $program in
            postgresql) unpack_postgresql ;;
            pgbouncer) unpack pgbouncer && ln -sf "$tools/debian/usr/sbin/pgbouncer" "$tools/bin/pgbouncer" ;;
            redis) apt_install redis-tools ;;
            node) apt_install nodejs ;;
            chromium) apt_install chromium ;;
            java) apt_install default-jdk-headless ;;
        esac || echo "apt-get could not install $program." >&2
    done
}

install_from_conda_forge() {
    packages=""
    for program in $missing; do
        case $program in
            postgresql) packages="$packages postgresql" ;;
            redis) packages="$packages redis-server" ;;
            node) packages="$packages nodejs" ;;
        esac
    done
    [ -n "$packages" ] || return 0
    if [ -d "$tools/conda/conda-meta" ]; then action=install; else action=create; fi
    # shellcheck disable=SC2086  # one word per package
    micromamba $action -y -q -p "$tools/conda" --override-channels -c conda-forge $packages || return
    mkdir -p "$tools/bin"
    for program in initdb redis-server node; do
        [ ! -x "$tools/conda/bin/$program" ] || ln -sf "$tools/conda/bin/$program" "$tools/bin/$program"
    done
}

find_missing
[ -n "$missing" ] || exit 0
echo "Installing:$missing"

if has apt-get && { [ "$(id -u)" -eq 0 ] || has sudo; }; then
    install_from_debian || echo "apt-get is not usable here." >&2
    find_missing
fi
if [ -n "$missing" ] && has micromamba; then
    install_from_conda_forge || echo "micromamba could not install them." >&2
    find_missing
fi
if [ -n "$missing" ]; then
    echo "The tests need:$missing. Install that with your system's package manager and put it on PATH." >&2
    exit 1
fi
