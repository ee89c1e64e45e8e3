import { EncapiClient } from '../../client/client.ts';
import { optionsFromEnv } from '../../client/transport.ts';
import { GATE_FORMATS } from '../../core/gate/formats.ts';
import { abridged } from '../../core/gate/report.ts';
import { runGate } from '../../gate/run.ts';
import type { Variables } from '../../io/variables.ts';
import { namedServers } from '../../sources/open.ts';
import type { EncapiGateProps } from '../commit.ts';

// The gate as the last step of an apply.

export async function runStackGate(gate: EncapiGateProps, env: Variables): Promise<Record<string, string>> {
  const report = await runGate({
    sources: namedServers(gate, env),
    client: new EncapiClient(optionsFromEnv(env)),
    waivers: gate.waivers ?? [],
    store: Boolean(env.ENCAPI_WRITE_TOKEN),
  });
  return { open: String(report.open), report: GATE_FORMATS.text(abridged(report)) };
}
