#!/bin/sh
# Usage: switch.sh SERVICE next|previous [restore-database]
#
# Runs another generation of a service: its launcher, settings and unit. If that does not start, the one that was
# running comes back. Prints "switched" if it changed anything.
set -eu
# A dropped SSH connection must not leave the service between two generations.
trap '' HUP PIPE
export SYSTEMD_COLORS=0
service=$1 wanted=$2
unit=rollsight-$service.service
database=/var/lib/rollsight-hub/state/hub.sqlite
cd "/etc/rollsight/generations/$service"

start() {
    install -m 755 "$1/launcher" "/usr/local/bin/rollsight-$service"
    install -m 640 -g "rollsight-$service" "$1/settings" "/etc/rollsight/$service.toml"
    install -m 644 "$1/unit" "/etc/systemd/system/$unit"
    systemctl daemon-reload
    systemctl enable --quiet "$unit"
    systemctl restart "$unit"
}

schema() { grep '^# Schema:' "$1/launcher" || true; }

# With the hub stopped.
copy_database() {
    rm -f "$2" "$2-wal" "$2-shm"
    for suffix in '' -wal; do
        if [ -e "$1$suffix" ]; then cp -p "$1$suffix" "$2$suffix"; fi
    done
}

if [ ! -d "$wanted" ]; then
    echo "$unit has no earlier generation."
    exit
fi
if diff -rq "$wanted" running >/dev/null 2>&1 && cmp -s running/settings "/etc/rollsight/$service.toml" &&
    systemctl is-active --quiet "$unit"; then
    exit
fi

saved=
if [ -d running ] && [ -e "$database" ] && [ "$(schema "$wanted")" != "$(schema running)" ]; then
    if [ "$wanted" = previous ] && [ "${3:-}" != restore-database ]; then
        echo "The upgrade changed the hub's database. Add --restore-database to go back to it as it was then."
        exit 1
    fi
    saved=$database.before-upgrade
    if [ "$wanted" = previous ]; then saved=$database.before-roll-back; fi
    systemctl stop "$unit"
    copy_database "$database" "$saved" || { systemctl start "$unit"; exit 1; }
    if [ "$wanted" = previous ]; then copy_database "$database.before-upgrade" "$database"; fi
fi

if ! start "$wanted"; then
    journalctl --unit "$unit" --lines 25 --no-pager --output cat
    systemctl stop "$unit"
    if [ -d running ]; then
        if [ -n "$saved" ]; then copy_database "$saved" "$database"; fi
        start running
        echo "$unit did not start, and runs as it did before."
    fi
    exit 1
fi

if [ "$wanted" = previous ]; then
    rm -rf running
    mv previous running
elif ! diff -rq next running >/dev/null 2>&1; then
    if [ -d running ]; then rm -rf previous && mv running previous; fi
    cp -a next running
fi
echo switched
