import { counted } from '../../core/text/display.ts';

// The conditions behind the overview's answer to whether the old classifier can be switched off.

export interface CutoverFacts {
  nodes: number;
  asked: number;
  /** Absent if no gate has stored a result. */
  gateOpen: boolean | undefined;
  /** Hosts that are still not nodes, and asked within the last day. */
  recentFallbacks: number;
  recentUnknown: number;
}

export interface Condition {
  met: boolean;
  text: string;
}

export function switchOffConditions({
  nodes,
  asked,
  gateOpen,
  recentFallbacks,
  recentUnknown,
}: CutoverFacts): Condition[] {
  const none = (count: number, met: string, unmet: string): Condition => ({
    met: count === 0,
    text: count === 0 ? met : unmet,
  });
  const gate =
    gateOpen === undefined ? 'No gate has stored a result' : `The last gate was ${gateOpen ? 'open' : 'closed'}`;
  return [
    { met: gateOpen === true, text: gate },
    none(
      nodes - asked,
      'Every seeded node has asked encapi',
      `${counted(nodes - asked, 'seeded node has', 'seeded nodes have')} not asked yet`,
    ),
    none(
      recentFallbacks,
      'No host needed the fallback in the last day',
      `${counted(recentFallbacks, 'unseeded host')} got the old classifier's answer in the last day`,
    ),
    none(
      recentUnknown,
      'No unknown host asked in the last day',
      `${counted(recentUnknown, 'unknown host')} asked in the last day`,
    ),
  ];
}
