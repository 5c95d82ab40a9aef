#!/usr/bin/env bash
# A throw-away Grid Engine with one host, node1, for tests. Needs root, and Debian's iproute2, libhwloc15 and libmunge2.
# It has namespaces of its own, with no network but loopback. Debian's Grid Engine is unpacked in DIR and not installed,
# which would bring a mail server and start the daemons.
#
#   deploy/grid-engine.sh start DIR FOLDER...    # the guest may read each FOLDER, such as Python's and the checkout
#   deploy/grid-engine.sh guest DIR COMMAND...
#   deploy/grid-engine.sh root DIR COMMAND...
#   deploy/grid-engine.sh stop DIR
#
# The queue all.q has 16 slots and a limit of one hour. As at many sites, qsub is not on a job's own PATH.
set -euo pipefail
[ $# -ge 2 ] || { echo "usage: $0 start|guest|root|stop DIR ..." >&2; exit 2; }
self=$(realpath "$0") verb=$1 dir=$(realpath -m "$2")
shift 2
export SGE_ROOT=$dir/sge SGE_CELL=default SGE_QMASTER_PORT=6444 SGE_EXECD_PORT=6445
programs=/usr/lib/gridengine # compiled in
shared=$dir/unpacked/usr/share/gridengine
source "$(dirname "$self")/guest.sh"

start() {
    mkdir -p "$dir"/{packages,run,spool/{db,qmaster,execd}} "$SGE_ROOT"/{bin,lib,utilbin,default/common}
    chmod 755 "$dir"
    (cd "$dir/packages" && apt-get download --quiet=2 -o APT::Sandbox::User=root gridengine-{common,client,master,exec} libjemalloc2)
    for package in "$dir"/packages/*.deb; do dpkg --extract "$package" "$dir/unpacked"; done
    # All of it lives under one first process, and ends with that.
    setsid unshare --pid --fork --kill-child --mount-proc --net --uts "$self" boot "$dir" "$@" </dev/null >"$dir/boot.log" 2>&1 &
    echo $! >"$dir/run/cluster.pid"
    for _ in $(seq 240); do
        [ ! -f "$dir/run/ready" ] || return 0
        kill -0 $! || break
        sleep 0.5
    done
    echo "Grid Engine did not come up:" | cat - "$dir/boot.log" >&2
    exit 1
}

boot() {
    ip link set lo up
    hostname node1
    printf '127.0.0.1 localhost\n127.0.1.1 node1\n' >"$dir/hosts"
    mount --bind "$dir/hosts" /etc/hosts
    mount -t overlay -o "ro,lowerdir=$dir/unpacked/usr/lib:/usr/lib" none /usr/lib
    admit_guest "$dir" "$@"
    export PATH=$programs:$PATH LD_LIBRARY_PATH=$programs
    configure
    sge_qmaster
    until qconf -as node1; do sleep 0.2; done
    qconf -ssconf | with schedule_interval 0:0:1 job_load_adjustments NONE >"$dir/scheduler"
    qconf -Msconf "$dir/scheduler"
    qconf -sq | with qname all.q hostlist node1 slots 16 load_thresholds NONE pe_list NONE h_rt 1:00:00 >"$dir/queue"
    qconf -Aq "$dir/queue"
    sge_execd
    until [ -z "$(qselect -qs u 2>/dev/null)" ]; do sleep 0.2; done
    touch "$dir/run/ready"
    sleep infinity &
    wait # which also reaps the jobs' orphans
}

configure() {
    ln -s "$shared/util" "$SGE_ROOT/util"
    for folder in bin lib utilbin; do ln -s $programs "$SGE_ROOT/$folder/$("$shared/util/arch")"; done
    local common=$SGE_ROOT/default/common
    echo node1 >"$common/act_qmaster"
    echo "node1 localhost" >"$common/host_aliases"
    with admin_user none spooling_params "$dir/spool/db" binary_path "$SGE_ROOT/bin" \
        qmaster_spool_dir "$dir/spool/qmaster" <"$shared/default-bootstrap" >"$common/bootstrap"
    with execd_spool_dir "$dir/spool/execd" mailer /bin/true <"$shared/default-configuration" >"$dir/configuration"
    spoolinit berkeleydb libspoolb "$dir/spool/db" init
    spooldefaults.bin configuration "$dir/configuration"
    spooldefaults.bin complexes "$shared/util/resources/centry"
    spooldefaults.bin usersets "$shared/util/resources/usersets"
    spooldefaults.bin managers root
}

# with KEY VALUE...: copy Grid Engine's settings, with these values changed.
with() {
    local edits=()
    while [ $# -gt 0 ]; do
        edits+=(-e "s|^$1[[:space:]].*|$1 $2|")
        shift 2
    done
    sed "${edits[@]}"
}

inside() {
    local parent
    parent=$(cat "$dir/run/cluster.pid")
    PATH=$programs:$PATH nsenter --target "$parent" --pid="/proc/$parent/ns/pid_for_children" --mount --net --uts "$@"
}

stop() {
    [ ! -f "$dir/run/cluster.pid" ] || kill -KILL "$(cat "$dir/run/cluster.pid")"
    rm -f "$dir"/run/*
}

case $verb in
start | boot | stop) $verb "$@" ;;
root) inside "$@" ;;
guest)
    inside setpriv --reuid=$GUEST_ID --regid=$GUEST_ID --clear-groups \
        env --chdir="$dir/home" HOME="$dir/home" USER=$GUEST LOGNAME=$GUEST "$@"
    ;;
*) echo "usage: $0 start|guest|root|stop DIR ..." >&2; exit 2 ;;
esac
