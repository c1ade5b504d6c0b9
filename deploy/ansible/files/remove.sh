#!/bin/sh
# Usage: remove.sh [purge]
# Leaves Debian packages installed. Without "purge", it also leaves each service's user and data.
set -eu
for service in node worker jobs hub redis prometheus; do
    name=rollsight-$service
    if [ -e "/etc/systemd/system/$name.service" ]; then
        systemctl disable --now --quiet "$name.service"
        rm -f "/etc/systemd/system/$name.service" "/usr/local/bin/$name"
        echo "removed $name"
    fi
    rm -f "/var/lib/$name/.ssh/authorized_keys"
    if [ "${1:-}" = purge ] && [ -e "/var/lib/$name" ]; then
        if id "$name" >/dev/null 2>&1; then userdel --force "$name"; fi
        rm -rf "/var/lib/${name:?}"
        echo "removed the data of $name"
    fi
done
if [ -e /opt/rollsight ]; then
    rm -rf /opt/rollsight /etc/rollsight /etc/systemd/journald.conf.d/rollsight.conf
    systemctl daemon-reload
    if grep -qs '^# BEGIN rollsight' /etc/chrony/chrony.conf; then
        sed -i '/^# BEGIN rollsight/,/^# END rollsight/d' /etc/chrony/chrony.conf
        systemctl try-restart chrony
    fi
    echo "removed the software"
fi
