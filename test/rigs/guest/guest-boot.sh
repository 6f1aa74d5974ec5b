# Builds the guest's file systems and cgroups. Busybox runs it as pid 1 from the initramfs, with the run's folder at /rig.
set -eu
# If init exits, the kernel's panic buries the error on the console.
trap 'poweroff -f' EXIT
. /rig/settings

mkdir /host /changes /guest
mount -t 9p -o ro,trans=virtio,version=9p2000.L,msize=512000,cache=loose root /host
mount -t tmpfs tmpfs /changes
mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work overlay /guest

cd /guest
mount -t proc proc proc
mount -t sysfs sysfs sys
mount -t devtmpfs devtmpfs dev
mount -t tmpfs -o mode=755 tmpfs run
mkdir dev/pts dev/shm run/rig
mount -t devpts devpts dev/pts
mount -t tmpfs tmpfs dev/shm
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr
mount --move /rig run/rig
cp /bin/busybox run/busybox

# So that the kernel can load any further module on demand.
mkdir -p lib/modules
mount -t tmpfs tmpfs lib/modules
ln -s "$modules" "lib/modules/$(uname -r)"

if [ -n "$share" ]; then
  mkdir -p ".$share"
  mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000 share ".$share"
fi

cgroups=sys/fs/cgroup
if [ "$layout" = v2 ]; then
  mount -t cgroup2 -o nsdelegate cgroup2 $cgroups
  echo +cpu +cpuset +memory +io +pids >$cgroups/cgroup.subtree_control
else
  mount -t tmpfs -o mode=755 tmpfs $cgroups
  for name in cpu,cpuacct cpuset memory blkio devices freezer pids; do
    mkdir $cgroups/$name
    mount -t cgroup -o $name cgroup $cgroups/$name
  done
  ln -s cpu,cpuacct $cgroups/cpu
  ln -s cpu,cpuacct $cgroups/cpuacct
fi

# The first and the last quota on a machine patch the scheduler's code, which under emulation can crash another CPU.
# So one quota stays throughout, and is set before the other CPUs are up.
if [ "$layout" = v2 ]; then quota=$cgroups/quota/cpu.max; else quota=$cgroups/cpu/quota/cpu.cfs_quota_us; fi
mkdir "${quota%/*}"
echo 100000 >$quota
# So do the first two probes on a tracepoint. An event that is enabled has two, and need record nothing.
mount -t tracefs tracefs sys/kernel/tracing
echo 0 >sys/kernel/tracing/tracing_on
for name in wakeup wakeup_new switch process_fork process_exit; do echo 1 >sys/kernel/tracing/events/sched/sched_$name/enable; done
umount sys/kernel/tracing
for online in sys/devices/system/cpu/cpu[1-9]*/online; do echo 1 >$online; done

hostname localhost
ip link set lo up
if [ "$init" = systemd ]; then
  # Its only unit, so that none of the host's services starts.
  mkdir -p run/systemd/system
  printf '%s\n' '[Unit]' DefaultDependencies=no '[Service]' 'ExecStart=/bin/sh /run/rig/guest-run.sh' \
    StandardOutput=null TasksMax=infinity >run/systemd/system/rig.service
  # A unit under test still pulls in the early boot services and the timers, which would work on the host's files.
  # systemd-tmpfiles would empty the guest's view of the host's /tmp, file by file over 9p, before that unit starts.
  for unit in lib/systemd/system/sysinit.target.wants/* etc/systemd/system/sysinit.target.wants/* timers.target; do
    case ${unit##*/} in
      systemd-journald.service | '*') ;;
      *) ln -sf /dev/null "run/systemd/system/${unit##*/}" ;;
    esac
  done
  exec switch_root /guest /lib/systemd/systemd --unit=rig.service
fi
exec switch_root /guest /bin/sh /run/rig/guest-run.sh
