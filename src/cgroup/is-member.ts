import { type Hierarchy, isWithin } from '../model/topology.js';
import { cgroupOf } from './membership.js';

/** To be asked at the last moment before a process is acted on, since its pid may have been reused. */
export const isMember = (pid: number, hierarchy: Hierarchy, path: string): boolean =>
  isWithin(cgroupOf(pid, hierarchy) ?? '/', path);
