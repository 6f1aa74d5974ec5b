import { surveyPod } from '../cgroup/pod-survey.js';
import type { Survey } from '../model/memory.js';
import type { Hierarchies } from '../model/topology.js';

/** Surveys one pod at a time, so that reads which hang cannot use up Node's few threads for files. */
export class Surveyor {
  private readonly waiting = new Set<string>();

  constructor(
    private readonly hierarchies: Hierarchies,
    private readonly onSurvey: (pod: string, survey: Survey) => void,
  ) {}

  async request(pod: string): Promise<void> {
    const isBusy = this.waiting.size > 0;
    this.waiting.add(pod);
    if (isBusy) return;
    for (const next of this.waiting) {
      // The policy does without a survey that fails.
      const survey = await surveyPod(this.hierarchies, next).catch(() => undefined);
      if (survey) this.onSurvey(next, survey);
      this.waiting.delete(next);
    }
  }
}
