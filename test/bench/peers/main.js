// Runs one re-implementation as a process of its own, as its original would. Arguments: its name, and JSON.
import { PeerNode, say } from './node.js';

const peer = await import(`./${process.argv[2]}.js`);
const given = JSON.parse(process.argv[3]);
const settings = { ...peer.DEFAULTS, ...peer.VARIANTS[given.variant]?.(given), ...given };
peer.run(new PeerNode(settings), settings);
say({ msg: 'ready' });
