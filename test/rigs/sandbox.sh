#!/bin/sh
# The part of sandbox.js that joins the cgroups, enters the namespaces and acts as their init.
# It runs itself again after each `unshare`; SANDBOX_STAGE says how far it has come.
set -eu
PATH=$PATH:/usr/sbin:/sbin

case ${SANDBOX_STAGE:-join} in
  join)
    echo "$SANDBOX_CGROUPS" | while read -r dir; do echo $$ >"$dir/cgroup.procs"; done
    # On its own, because it fixes the node's root at the cgroup we are in, and on v2 we cannot stay there.
    SANDBOX_STAGE=enter exec unshare --cgroup sh "$0" "$@"
    ;;
  enter)
    if [ "$SANDBOX_HIERARCHIES" = unified ]; then
      # A v2 cgroup hands controllers down only while it holds no process.
      top=$SANDBOX_CGROUPS
      mkdir "$top/system.slice"
      echo $$ >"$top/system.slice/cgroup.procs"
      read -r controllers <"$top/cgroup.controllers"
      for controller in $controllers; do echo "+$controller" >"$top/cgroup.subtree_control"; done
    fi
    SANDBOX_STAGE=init exec unshare --mount --net --pid --uts --fork --kill-child --mount-proc sh "$0" "$@"
    ;;
esac

ip link set lo up
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /run
root=/sys/fs/cgroup
if [ "$SANDBOX_HIERARCHIES" = unified ]; then
  mount -t cgroup2 cgroup2 $root
else
  mount -t tmpfs tmpfs $root
  for name in $SANDBOX_HIERARCHIES; do
    mkdir "$root/$name"
    if [ "$name" = unified ]; then mount -t cgroup2 cgroup2 "$root/$name"; else mount -t cgroup -o "$name" cgroup "$root/$name"; fi
    case $name in
      *,*) for alias in $(echo "$name" | tr , ' '); do ln -s "$name" "$root/$alias"; done ;;
    esac
    if [ "$name" != cpuset ]; then
      mkdir "$root/$name/system.slice"
      echo 1 >"$root/$name/system.slice/cgroup.procs"
    fi
  done
fi

# Scratch files live on this private /run, and go with it.
mkdir /run/scratch
touch /run/cotenant-disposable-node
unset SANDBOX_STAGE SANDBOX_CGROUPS SANDBOX_HIERARCHIES SANDBOX_IN_SCOPE
# Not exec: while it waits, the shell reaps orphans.
TMPDIR=/run/scratch "$@"
