// A network of namespaces inside the sandbox, made and read with iproute2 and none of the daemon's code:
//   pod ── the node (wire0) ── switch ──[tbf: the wire's rate and queue]── peer
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { Cgroup } from './cgroups.js';
import { compile, startIn } from './loads.js';

export const WIRE = 'wire0';
export const ADDRESS = { node: '10.9.1.1', switch: '10.9.1.2', switch6: 'fd09::2', peer: '10.9.2.2' };
const PROGRAM = compile('loads/network-load.c');

const shell = (script) => execFileSync('sh', ['-ec', script], { encoding: 'utf8' });
const within = (namespace) => (namespace ? ['nsenter', `--net=/run/netns/${namespace}`] : []);
const ip = (namespace, ...commands) =>
  execFileSync('ip', [...(namespace ? ['-n', namespace] : []), '-batch', '-'], { input: `${commands.join('\n')}\n` });
export const tc = (words) => execFileSync('tc', words.split(' '), { encoding: 'utf8' });

/** Makes the node's interface, in place of any earlier one. */
export function plugWire() {
  shell(`[ ! -e /sys/class/net/${WIRE} ] || ip link del ${WIRE}`);
  ip(
    null,
    `link add ${WIRE} type veth peer name down0 netns switch`,
    `address add ${ADDRESS.node}/24 dev ${WIRE}`,
    `address add fd09::1/64 dev ${WIRE} nodad`,
    `link set ${WIRE} up`,
    `route add 10.9.2.0/24 via ${ADDRESS.switch}`,
  );
  ip(
    'switch',
    `address add ${ADDRESS.switch}/24 dev down0`,
    `address add ${ADDRESS.switch6}/64 dev down0 nodad`,
    'link set down0 up',
    `route add 10.9.0.0/24 via ${ADDRESS.node}`,
  );
}

/** `namespace` is the node's own if absent. */
export function startLoad(cgroup, args, namespace) {
  return startIn(cgroup, [...within(namespace), PROGRAM, ...args]);
}

/** Runs a load to its end, and resolves with the numbers that it printed. */
export async function runLoad(cgroup, args, namespace) {
  const { stdout, exited } = startLoad(cgroup, args, namespace);
  const [printed, [status]] = await Promise.all([text(stdout), exited]);
  if (status !== 0) throw new Error(`the load "${args.join(' ')}" ended with ${status}`);
  return printed.trim().split('\n').map(Number);
}

/** `wire` is tbf's settings. Resolves with a function that takes it all away. */
export async function layNetwork(wire) {
  ip(null, 'netns add pod', 'netns add switch', 'netns add peer');
  ip(null, 'link add pod0 type veth peer name eth0 netns pod', 'address add 10.9.0.1/24 dev pod0', 'link set pod0 up');
  ip('pod', 'address add 10.9.0.2/24 dev eth0', 'link set eth0 up', 'route add default via 10.9.0.1');
  ip(
    'switch',
    'link add up0 type veth peer name eth0 netns peer',
    'address add 10.9.2.1/24 dev up0',
    'link set up0 up',
  );
  ip('peer', `address add ${ADDRESS.peer}/24 dev eth0`, 'link set eth0 up', 'route add default via 10.9.2.1');
  tc(`-n switch qdisc add dev up0 root tbf ${wire}`);
  for (const namespace of [null, 'switch']) {
    shell(`${within(namespace).join(' ')} sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'`);
  }
  plugWire();
  const servers = ['switch', 'peer'].map((namespace) => startLoad(Cgroup.make('/servers'), ['serve'], namespace));
  await Promise.all(servers.map(({ stdout }) => once(stdout, 'data')));
  return async () => {
    await Promise.all(servers.map(({ stop }) => stop()));
    ip(null, `link del ${WIRE}`, 'link del pod0', 'netns del pod', 'netns del switch', 'netns del peer');
  };
}

/** Such as `noqueue 0:`. */
export const rootQdisc = (name = WIRE) => /^qdisc (\S+ \S+) root/m.exec(tc(`qdisc show dev ${name}`))?.[1];

/** The daemon's two classes, as tc shows them. */
export function readClasses() {
  const shown = tc(`-s class show dev ${WIRE}`);
  const read = (id) => {
    const pattern = `class htb c07e:${id} .*?rate (\\S+) ceil (\\S+).*?Sent (\\d+) bytes (\\d+) pkt.*?borrowed: (\\d+)`;
    const [, rate, ceiling, ...counts] = new RegExp(pattern, 's').exec(shown);
    const [bytes, packets, borrowed] = counts.map(Number);
    return { rate, ceiling, bytes, packets, borrowed };
  };
  return { other: read(10), yarn: read(20) };
}

/** What has come out at the wire's far end, headers included. */
export const deliveredBytes = () => Number(/Sent (\d+) bytes/.exec(tc('-n switch -s qdisc show dev up0'))[1]);
