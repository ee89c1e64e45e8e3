import { compareText } from '../../core/values/json.ts';
import type { NodeCount } from '../store/node-listing.ts';

interface LegendEntry {
  environment: string;
  nodes: number;
  /** The number of the series picks the colour. */
  series: number;
}

/** `start` and `width` are percentages of the longest bar. */
interface Segment extends LegendEntry {
  start: number;
  width: number;
}

export interface Chart {
  legend: LegendEntry[];
  bars: { role: string; nodes: number; segments: Segment[] }[];
  moreRoles: number;
}

const BARS = 12;
/** The style sheet has this many colours, and grey for the rest. */
const COLOURS = 6;

export function largestFirst(rows: NodeCount[], key: 'role' | 'environment'): [name: string, nodes: number][] {
  const totals = new Map<string, number>();
  for (const row of rows) totals.set(row[key], (totals.get(row[key]) ?? 0) + row.nodes);
  return [...totals].sort(([a, left], [b, right]) => right - left || compareText(a, b));
}

/** The chart has a bar for each role, which is split by environment. */
export function chartOf(rows: NodeCount[]): Chart {
  const legend = largestFirst(rows, 'environment').map(([environment, nodes], rank) => ({
    environment,
    nodes,
    series: Math.min(rank, COLOURS),
  }));
  const roles = largestFirst(rows, 'role');
  const scale = 100 / (roles[0]?.[1] ?? 1);
  const bars = roles.slice(0, BARS).map(([role, nodes]) => {
    const counts = new Map(rows.filter((row) => row.role === role).map((row) => [row.environment, row.nodes]));
    const segments: Segment[] = [];
    let start = 0;
    for (const entry of legend.filter(({ environment }) => counts.has(environment))) {
      const count = counts.get(entry.environment) ?? 0;
      segments.push({ ...entry, nodes: count, start, width: count * scale });
      start += count * scale;
    }
    return { role, nodes, segments };
  });
  return { legend, bars, moreRoles: roles.length - bars.length };
}
