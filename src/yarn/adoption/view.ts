import { note, one, problem, type View } from '../../model/interfaces/view.js';
import { OBSERVING } from '../../model/mode.js';
import type { AdoptionEvent, AdoptionStatus } from './model.js';

export const ADOPTION_VIEW: View<{ adoption: AdoptionStatus }, AdoptionEvent> = {
  part: 'adoption',
  gauges: [
    ['adopted_containers', 'Containers in cgroups that the daemon made.', [], (s) => one(s.adoption.containers)],
  ],
  conditions({ adoption: { disabledReason, isFailing, nodeManagerPid } }) {
    if (isFailing) return problem('adoption', `containers are not adopted: ${disabledReason}`, 'warn');
    if (disabledReason === OBSERVING)
      return note('adoption', `containers are not adopted: ${OBSERVING}; they are followed by their processes`);
    if (disabledReason)
      return note('adoption', `containers are not adopted: ${disabledReason}`, nodeManagerPid ? 'warn' : 'info');
    return note(
      'adoption',
      nodeManagerPid !== null && `adopting the containers of the NodeManager, pid ${nodeManagerPid}`,
    );
  },
  rows({ adoption: { containers, observed, disabledReason } }) {
    const rest = [disabledReason, observed > 0 && `${observed} are followed by their processes`];
    return [['Adopted', [`${containers} containers`, ...rest].filter(Boolean).join('; ')]];
  },
  describe(event) {
    switch (event.type) {
      case 'container_adopted':
        return `adopted ${event.container}`;
      case 'leftovers_ended':
        return `ended ${event.container}, because the NodeManager’s pod or unit has gone`;
    }
  },
};
