#!/usr/bin/env bash
# A throw-away Slurm on a login node and the nodes n1 to n4, for tests. Needs root, and Debian's iproute2, slurmctld,
# slurmd, slurm-client and munge. Each host is a set of namespaces; the machine's own network is not touched.
#
#   deploy/slurm-hosts.sh start DIR FOLDER...    # the guest may read each FOLDER, such as Python's and the checkout
#   deploy/slurm-hosts.sh guest DIR HOST COMMAND...
#   deploy/slurm-hosts.sh root DIR HOST COMMAND...
#   deploy/slurm-hosts.sh cut DIR HOST           # its packets vanish, but it still sees the files
#   deploy/slurm-hosts.sh stop DIR
#
# Each host has a small disk of its own at DIR/scratch. A file `unhealthy` there makes the node's prolog fail.
# The login node has a second network, which the nodes cannot reach.
set -euo pipefail
[ $# -ge 2 ] || { echo "usage: $0 start|guest|root|cut|stop DIR ..." >&2; exit 2; }
self=$(realpath "$0") verb=$1 dir=$(realpath -m "$2")
shift 2
hosts=(login n1 n2 n3 n4)
export SLURM_CONF=$dir/slurm.conf
source "$(dirname "$self")/guest.sh"

start() {
    mkdir -p "$dir"/{state,spool,run,munge,scratch}
    chmod 755 "$dir"
    configure
    # All of it lives under one first process, and ends with that.
    setsid unshare --pid --fork --kill-child --mount-proc --net "$self" boot "$dir" "$@" </dev/null >"$dir/boot.log" 2>&1 &
    echo $! >"$dir/run/cluster.pid"
    for _ in $(seq 240); do
        [ "$(inside "$self" enter "$dir" login sinfo --noheader --format='%T %D' 2>/dev/null)" = "idle 4" ] && return
        sleep 0.5
    done
    echo "Slurm did not come up; see the logs in $dir" >&2
    exit 1
}

configure() {
    echo "127.0.0.1 localhost" >"$dir/hosts"
    for number in "${!hosts[@]}"; do echo "10.77.0.$((number + 1)) ${hosts[number]}"; done >>"$dir/hosts"
    : >"$dir/resolv.conf"
    printf '#!/bin/sh\n[ ! -e %q ]\n' "$dir/scratch/unhealthy" >"$dir/prolog"
    chmod 755 "$dir/prolog"
    cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=login
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$dir/run/munge.sock
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool/%n
SlurmctldLogFile=$dir/slurmctld.log
SlurmdLogFile=$dir/slurmd-%n.log
SlurmctldPidFile=$dir/run/slurmctld.pid
SlurmdPidFile=$dir/run/slurmd-%n.pid
Prolog=$dir/prolog
MpiDefault=none
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
# LLN spreads the jobs over the nodes.
SelectTypeParameters=CR_CPU_Memory,CR_LLN
DefMemPerCPU=500
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MessageTimeout=5
SlurmdTimeout=25
KillWait=5
MinJobAge=3600
SlurmdParameters=config_overrides
NodeName=n[1-4] CPUs=8 RealMemory=32000
PartitionName=main Nodes=ALL Default=YES State=UP MaxTime=01:00:00
CONF
    mungekey --create --force --keyfile="$dir/munge/key"
}

boot() {
    admit_guest "$dir" "$@"
    mount --bind "$dir/hosts" /etc/hosts
    mount --bind "$dir/resolv.conf" /etc/resolv.conf
    ip link add switch up type bridge
    for number in "${!hosts[@]}"; do add_host "${hosts[number]}" "10.77.0.$((number + 1))"; done
    ip link add outside up type veth peer name eth1 netns "$(cat "$dir/run/login.pid")"
    enter login sh -c "ip address add 192.0.2.1/24 dev eth1; ip link set eth1 up; ip route add default via 192.0.2.2"

    # Its socket is a file, so one serves all hosts.
    enter login munged --key-file="$dir/munge/key" --socket="$dir/run/munge.sock" --pid-file="$dir/run/munged.pid" \
        --log-file="$dir/munged.log" --seed-file="$dir/munge/seed"
    enter login slurmctld
    for host in "${hosts[@]:1}"; do
        mkdir -p "$dir/spool/$host"
        enter "$host" slurmd -N "$host"
    done
    wait
}

add_host() {
    unshare --net --uts --mount sh -c 'hostname "$0"; echo $$ >"$1"; exec sleep infinity' "$1" "$dir/run/$1.pid" &
    until [ -s "$dir/run/$1.pid" ]; do sleep 0.05; done
    ip link add "$1" up master switch type veth peer name eth0 netns $!
    enter "$1" sh -c "ip address add $2/24 dev eth0; ip link set eth0 up; ip link set lo up"
    enter "$1" mount -t tmpfs -o size=32m none "$dir/scratch"
}

# Run a command among the cluster's processes, where the switch is.
inside() {
    local parent
    parent=$(cat "$dir/run/cluster.pid")
    nsenter --target "$parent" --pid="/proc/$parent/ns/pid_for_children" --mount --net "$@"
}

# From there, run one on a host.
enter() {
    nsenter --target "$(cat "$dir/run/$1.pid")" --net --uts --mount "${@:2}"
}

stop() {
    [ ! -f "$dir/run/cluster.pid" ] || kill -KILL "$(cat "$dir/run/cluster.pid")"
    rm -f "$dir"/run/*
}

case $verb in
start | boot | enter | stop) $verb "$@" ;;
root) inside "$self" enter "$dir" "$@" ;;
guest)
    inside "$self" enter "$dir" "$1" setpriv --reuid=$GUEST_ID --regid=$GUEST_ID --clear-groups \
        env --chdir="$dir/home" HOME="$dir/home" USER=$GUEST LOGNAME=$GUEST "${@:2}"
    ;;
cut) inside ip link set "$1" nomaster ;;
*) echo "usage: $0 start|guest|root|cut|stop DIR ..." >&2; exit 2 ;;
esac
