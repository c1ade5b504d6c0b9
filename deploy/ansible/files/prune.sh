#!/bin/sh
# Usage: prune.sh FOLDER...
# Removes the parcels that are neither given nor named by a generation of a service.
set -eu
for folder in /opt/rollsight/python-* /opt/rollsight/libraries-* /opt/rollsight/weights-* /opt/rollsight/release-*; do
    case " $* " in *" $folder "*) continue ;; esac
    if [ -d "$folder" ] && ! grep -qsFw "$folder" /etc/rollsight/generations/*/*/launcher; then
        # Renamed first, so that a half-removed parcel is never taken for a whole one.
        mv "$folder" "$folder.old"
        rm -rf "$folder.old"
        echo "removed $folder"
    fi
done
