# Runs the command, leaves its output and status in the run's folder, and powers off.
# Output goes to files, not to a serial port: a port adds CRs, or loses what is unread at power-off.
set -eu
rig=/run/rig

# Through pipes, since `>/dev/stderr` would truncate a file.
/run/busybox mkfifo /run/stdout /run/stderr
/run/busybox cat /run/stdout >>$rig/stdout &
relays=$!
/run/busybox cat /run/stderr >>$rig/stderr &
relays="$relays $!"

if grep -q "^forward='[0-9]" $rig/settings; then
  PATH=/usr/sbin:/sbin:/usr/bin:/bin
  modprobe virtio_net
  ip address add 10.0.2.15/24 dev eth0
  ip link set eth0 up
fi

status=0
/bin/sh $rig/command </dev/null >/run/stdout 2>/run/stderr || status=$?

# Whatever the command left running would hold the pipes open.
for process in /proc/[0-9]*; do
  case " 1 $$ $relays " in
    *" ${process#/proc/} "*) ;;
    *) kill -KILL "${process#/proc/}" 2>/dev/null || true ;;
  esac
done
wait

echo $status >$rig/status
exec /run/busybox poweroff -f
