#!/bin/sh
# The part of sandbox.js that joins the cgroups, enters the namespaces and acts as their init.
set -eu
PATH=$PATH:/usr/sbin:/sbin

if [ "$$" != 1 ] || [ -z "${SANDBOX_ENTERED:-}" ]; then
  echo "$SANDBOX_CGROUPS" | while read -r dir; do echo $$ >"$dir/cgroup.procs"; done
  SANDBOX_ENTERED=1 exec unshare --cgroup --mount --net --pid --uts --fork --kill-child --mount-proc sh "$0" "$@"
fi

ip link set lo up
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /run
root=/sys/fs/cgroup
if [ "$SANDBOX_HIERARCHIES" = unified ]; then
  mount -t cgroup2 cgroup2 $root
  mkdir $root/system.slice
  # A v2 cgroup hands controllers down only while it holds no process. Pid 0 is `unshare`, outside.
  echo 1 >$root/system.slice/cgroup.procs
  for controller in $(cat $root/cgroup.controllers); do echo "+$controller" >$root/cgroup.subtree_control; done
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
# Not exec: while it waits, the shell reaps orphans.
TMPDIR=/run/scratch "$@"
