#!/bin/busybox sh
# The arm64 guest's first process. It installs the tarball, and reports what it sees as lines of "seen NAME VALUE".
/bin/busybox --install -s /bin
export PATH=/usr/bin:/bin
trap 'cat /tmp/log; poweroff -f' EXIT
set -e
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
ip link set lo up

cd /sys/fs/cgroup
pod=kubepods/besteffort/pod00000000-0000-4000-8000-000000000001
container=hadoop-yarn/container_1700000000000_0001_01_000002
mkdir -p $pod/main $container
for parent in . kubepods kubepods/besteffort $pod hadoop-yarn; do echo '+cpu +memory +io' >$parent/cgroup.subtree_control; done

seen() { echo "seen $*"; }
spin() { for _ in 1 2 3 4; do sh -c "echo \$\$ >$1/cgroup.procs; while :; do :; done" & done; }
usage() { awk '/^usage_usec/ { print $2 }' "$1/cpu.stat"; }
quota() { awk '{ print $1 == "max" ? "none" : $1 / $2 }' hadoop-yarn/cpu.max; }
# YARN's part of the CPU time that it and the pod get.
share() {
  set -- "$(usage hadoop-yarn)" "$(usage $pod)"
  sleep 5
  awk "BEGIN { yarn = $(usage hadoop-yarn) - $1; print yarn / (yarn + $(usage $pod) - $2) }"
}

seen machine "$(uname -m)"
tar -xzf /cotenant.tar.gz -C /tmp
/tmp/cotenant-*/install

spin $container
spin $pod/main
seen unmanaged "$(share)"
echo 1 >$pod/cgroup.freeze

cotenant run --set mode=enforce --set cpu.prevent=false >/tmp/log 2>&1 &
daemon=$!
until cotenant status >/dev/null 2>&1; do kill -0 $daemon; done
echo 0 >$pod/cgroup.freeze
until [ "$(quota)" = 0.06 ]; do
  kill -0 $daemon
  sleep 0.2
done
seen managed "$(share)"
seen status "$(cotenant status --json | tr -d '\n')"

kill $daemon
wait $daemon
seen restored "$(quota)"
