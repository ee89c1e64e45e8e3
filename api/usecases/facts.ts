import { oldestOf, timeText } from '../../core/match/known-facts.ts';
import type { HostFactsView } from '../../core/schemas/facts.ts';
import { factPages } from '../store/facts.ts';
import type { Db } from '../store/tables.ts';

/** The last known facts of all hosts. */
export async function* factViews(tx: Db): AsyncGenerator<HostFactsView> {
  for await (const page of factPages(tx)) {
    for (const host of page) {
      const { certname, values } = host;
      yield { certname, values, seen_at: timeText(oldestOf(host, Object.keys(values))) };
    }
  }
}
