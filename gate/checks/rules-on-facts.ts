import { type Difference, WHOLE_HOST } from '../../core/gate/difference.ts';
import { valuesOfFields } from '../../core/gate/read-facts.ts';
import { unproved } from '../../core/gate/unproved.ts';
import { Groups } from '../../core/match/groups.ts';
import { ageText } from '../../core/match/known-facts.ts';
import type { HostFactsView } from '../../core/schemas/facts.ts';
import { counted, someOf } from '../../core/text/display.ts';
import { sameValue } from '../../core/values/compare.ts';
import { FactsFinder } from '../catalogs/facts.ts';
import { storedGroups } from '../declared-hosts.ts';
import { knownFactsFor } from '../known-facts.ts';
import type { Check, CheckOptions } from './check.ts';

interface Knowledge {
  fields: string[];
  hosts: Map<string, HostFactsView>;
}

/** encapi answers the gate by the last known facts. So they must be known, and agree with those that the gate is given. */
export function rulesOnFacts({ client, sources, facts = new FactsFinder(undefined, sources) }: CheckOptions): Check {
  let reading: Promise<Knowledge> | undefined;
  const read = async (): Promise<Knowledge> => {
    const groups = new Groups(await storedGroups(client));
    return { fields: groups.sentFields, hosts: await knownFactsFor(client, groups) };
  };
  const times: string[] = [];
  let unknown = 0;
  return {
    async differences({ certname, readsFacts, refusal }): Promise<Difference[]> {
      if (refusal?.code === 'conflict')
        return [{ subject: WHOLE_HOST, cause: 'its facts reveal a tie', detail: refusal.reason }];
      if (refusal) {
        unknown++;
        return [unproved({ reason: 'unknownFacts', detail: refusal.reason })];
      }
      if (!readsFacts) return [];
      reading ??= read();
      const { fields, hosts } = await reading;
      const known = hosts.get(certname);
      if (!known) return [];
      if (known.seen_at) times.push(known.seen_at);
      const given = await facts.find(certname);
      const values = 'reason' in given ? {} : valuesOfFields(given, fields);
      const differing = Object.keys(values).filter(
        (field) => field in known.values && !sameValue(values[field], known.values[field]),
      );
      return differing.length > 0 ? [unproved({ reason: 'otherFacts', detail: someOf(differing) })] : [];
    },
    notes() {
      if (times.length + unknown === 0) return [];
      const [first] = times.sort();
      const oldest = first ? `, the oldest from ${ageText(first)}` : '';
      const rest = unknown > 0 ? `; those of ${counted(unknown, 'host')} are not known` : '';
      return [
        `rules on facts were applied to the last known facts of ${counted(times.length, 'host')}${oldest}${rest}`,
      ];
    },
  };
}
