import type { ContainerEvicted } from '../model/eviction.js';
import type { MemoryEvent } from '../resources/memory/model.js';

// Several times the containers of the largest node.
const REMEMBERED = 1000;

/**
 * Both threads evict, and either may pick the other's victim. The RM records a preemption as it takes the call, and that
 * is what the job hears, however the processes then end. So the first route is the final one.
 */
export class EvictionRoutes {
  private readonly routes = new Map<string, ContainerEvicted['route']>();

  /** The event as it is to be shown, if at all. */
  once(event: ContainerEvicted): MemoryEvent | undefined {
    const { container, route, reason } = event;
    const first = this.routes.get(container);
    if (first === 'rm' && route === 'local')
      return { type: 'preempted_container_killed', resource: 'memory', container, reason };
    // The NodeManager may relaunch a killed container under the same id, so a second kill is a second eviction.
    if (first && route === 'rm') return undefined;
    this.routes.set(container, route);
    const [oldest] = this.routes.keys();
    if (oldest && this.routes.size > REMEMBERED) this.routes.delete(oldest);
    return event;
  }
}
