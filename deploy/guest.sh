# shellcheck shell=bash
# For the test clusters: a user who is not root, and who can read the installation but not write to it.
# Source it as root, in a mount namespace of your own. Nothing outside that namespace changes.

GUEST=breeder
GUEST_ID=1500

# admit_guest DIR FOLDER...: add the user, with the home DIR/home, and let them read each FOLDER.
admit_guest() {
    local dir=$1 folder closed number=0
    shift
    install -d -o $GUEST_ID -g $GUEST_ID "$dir/home"
    { cat /etc/passwd; echo "$GUEST:x:$GUEST_ID:$GUEST_ID::$dir/home:/bin/bash"; } >"$dir/passwd"
    { cat /etc/group; echo "$GUEST:x:$GUEST_ID:"; } >"$dir/group"
    chmod 644 "$dir/passwd" "$dir/group"
    mount --bind "$dir/passwd" /etc/passwd
    mount --bind "$dir/group" /etc/group

    # Each folder is set aside first, since an empty one is about to cover any closed folder above it.
    for folder in "$@"; do
        mount --mkdir --bind "$folder" "$dir/aside/$((number += 1))"
    done
    number=0
    for folder in "$@"; do
        closed=$(closed_above "$folder")
        [ -z "$closed" ] || mount -t tmpfs -o mode=755 none "$closed"
        mount --mkdir=755 --bind -o ro "$dir/aside/$((number += 1))" "$folder"
        umount "$dir/aside/$number"
    done
}

# The topmost folder above this one that other users cannot enter, if any.
closed_above() {
    local folder=$1 closed=
    while folder=$(dirname "$folder") && [ "$folder" != / ]; do
        [ ! -d "$folder" ] || as_guest test -x "$folder" || closed=$folder
    done
    echo "$closed"
}

as_guest() {
    setpriv --reuid=$GUEST_ID --regid=$GUEST_ID --clear-groups "$@"
}
