import { json } from 'node:stream/consumers';
import { EncapiClient } from '../../client/client.ts';
import { optionsFromEnv } from '../../client/transport.ts';
import { formatProblem, type Path, type Problem } from '../../core/errors/problem.ts';
import { GATE_FORMATS } from '../../core/gate/formats.ts';
import { abridged } from '../../core/gate/report.ts';
import { waiverProblems } from '../../core/gate/waivers.ts';
import { Waiver } from '../../core/schemas/gate.ts';
import { didYouMean } from '../../core/validate/suggestions.ts';
import { runGate } from '../../gate/run.ts';
import type { Variables } from '../../io/variables.ts';
import { namedServers, SERVER_KEYS } from '../../sources/open.ts';
import type { EncapiGateProps } from '../props.ts';

// The gate as the last step of an apply.

const WAIVER_KEYS = Object.keys(Waiver.properties);

/** HCL checks no key of a map. A misspelt one would leave a source unasked, or make a waiver wider. Others do no harm. */
function misspeltKeys(given: object, known: string[], path: Path): Problem[] {
  return Object.keys(given).flatMap((key) => {
    const hint = known.includes(key) ? '' : didYouMean(key, known);
    return hint ? [{ path: [...path, key], message: `unknown field${hint}` }] : [];
  });
}

function settingProblems(gate: EncapiGateProps): Problem[] {
  const waivers = gate.waivers ?? [];
  return [
    ...misspeltKeys(gate, [...SERVER_KEYS, 'exclude', 'waivers'], ['gate']),
    ...waivers.flatMap((waiver, index) => misspeltKeys(waiver, WAIVER_KEYS, ['gate', 'waivers', index])),
    ...waiverProblems(waivers, ['gate', 'waivers']),
  ];
}

async function runStackGate(gate: EncapiGateProps, env: Variables): Promise<Record<string, string>> {
  const problems = settingProblems(gate).map(formatProblem);
  if (problems.length > 0) return { open: 'false', report: ['The gate cannot run:', ...problems].join('\n') };
  const { report } = await runGate({
    sources: namedServers(gate, env),
    client: new EncapiClient(optionsFromEnv(env)),
    waivers: gate.waivers ?? [],
    exclude: gate.exclude ?? [],
    store: Boolean(env.ENCAPI_WRITE_TOKEN),
  });
  return { open: String(report.open), report: GATE_FORMATS.text(abridged(report)) };
}

/** Reads the query of the data source from stdin, and prints the result. */
export async function answerGateQuery(): Promise<void> {
  const { options } = (await json(process.stdin)) as { options: string };
  console.log(JSON.stringify(await runStackGate(JSON.parse(options), process.env)));
}
