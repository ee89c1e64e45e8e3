import { type EncForm, encDocument } from '../../core/classify/enc-document.ts';
import { servedView } from '../../core/classify/served.ts';
import { EncapiError, notFound } from '../../core/errors/encapi-error.ts';
import type { Served } from '../../core/schemas/stacks.ts';
import { certnameProblem } from '../../core/validate/names.ts';
import type { JsonObject } from '../../core/values/json.ts';
import type { CobblerScript } from '../../sources/source.ts';
import { jsonList } from '../json/stream.ts';
import { Fallback } from './fallback.ts';
import type { Follower } from './follower.ts';
import type { LoadedNode, LoadedRole } from './loaded-node.ts';
import type { Recorder } from './recorder.ts';
import { resolveDistro } from './resolver.ts';

export interface LookupSettings {
  distroApiUrl: string | undefined;
  fallbackUrl: string | undefined;
  fallbackScript: CobblerScript;
  maxStaleMs: number;
}

export interface Answer {
  document: string;
  source: 'encapi' | 'fallback';
  /** Set when the database has not confirmed the answer recently. */
  staleMs: number | undefined;
}

/** `encapi-enc` looks for these words, and then tries its next server and its cache. */
export const NEVER_HELD_A_NODE = 'the database has never held a node';

/** Answers lookups from memory. */
export class Classifier {
  private readonly follower: Follower;
  private readonly recorder: Recorder;
  private readonly settings: LookupSettings;
  private readonly fallback: Fallback | undefined;

  constructor(follower: Follower, recorder: Recorder, settings: LookupSettings) {
    this.follower = follower;
    this.recorder = recorder;
    this.settings = settings;
    this.fallback = settings.fallbackUrl ? new Fallback(settings.fallbackUrl, settings.fallbackScript) : undefined;
  }

  /** Why this replica should get no traffic, if it should not. */
  whyNotReady(): string | undefined {
    if (!this.follower.loaded) return 'the estate is not loaded yet';
    const tooOld = (this.follower.staleness() ?? -1) > this.settings.maxStaleMs;
    return tooOld ? 'the database has been unavailable for longer than ENCAPI_MAX_STALE' : undefined;
  }

  /** The document of a known node, if memory is current and there is no resolver to ask. Otherwise use `lookUp`. */
  immediateDocument(certname: string, form: EncForm): string | undefined {
    const { records } = this.follower;
    const node = records.nodes.get(certname);
    if (!node || this.settings.distroApiUrl || this.follower.staleness() !== undefined) return undefined;
    this.recorder.known(node);
    return node.document(form, records.roleOf(node));
  }

  /** A probe, such as the gate's, is not recorded as a lookup by the node. */
  async lookUp(certname: string, form: EncForm, probe: boolean): Promise<Answer> {
    // The gate closes on a stale answer, so a replica that is only busy gets the chance to catch up.
    if (probe && this.follower.staleness() !== undefined) await this.follower.confirm().catch(() => {});
    return this.fromMemory(certname, form, probe) ?? this.afterConfirming(certname, form, probe);
  }

  /** The name under which the database has a node, and what the distro resolver gives it. */
  async identify(asked: string): Promise<{ certname: string; resolved: JsonObject | undefined }> {
    await this.follower.confirm();
    const certname = this.follower.records.find(asked)?.certname;
    if (certname === undefined) throw notFound();
    return { certname, resolved: await this.resolve(certname) };
  }

  /** What this replica would serve for each node of a stack: a `Served`, as pieces of JSON. */
  async served(stack: string, merged: boolean): Promise<AsyncIterable<string>> {
    await this.follower.sync();
    const { nodes, roles } = this.follower.records;
    const owned = [...nodes.values()].filter((node) => node.stack === stack);
    function* classifications(): Generator<Served['nodes'][number]> {
      for (const node of owned)
        yield servedView(node.toRecord(), node.classify((merged && roles.get(node.role)?.defaults) || {}));
    }
    const defaults = [...roles].map(([name, { text }]) => `${JSON.stringify(name)}:${text}`);
    const exact = [...roles].flatMap(([name, role]) => (role.exact ? [[name, role.exact]] : []));
    const roleExact = exact.length > 0 ? `"role_exact":${JSON.stringify(Object.fromEntries(exact))},` : '';
    return jsonList(classifications(), `{"role_defaults":{${defaults.join(',')}},${roleExact}"nodes":`, '}\n');
  }

  private resolve(certname: string): Promise<JsonObject> | undefined {
    return this.settings.distroApiUrl ? resolveDistro(this.settings.distroApiUrl, certname) : undefined;
  }

  private fromMemory(certname: string, form: EncForm, probe: boolean): Promise<Answer> | undefined {
    const { records } = this.follower;
    const node = records.find(certname);
    if (node) {
      const whyNotReady = this.whyNotReady();
      if (whyNotReady) throw new EncapiError('unavailable', whyNotReady);
      return this.answer(node, records.roleOf(node), this.follower.staleness(), form, probe);
    }
    const retained = records.findRetained(certname);
    if (!retained) return undefined;
    const staleMs = Math.max(0, Date.now() - retained.confirmedAt);
    if (staleMs < this.settings.maxStaleMs) return this.answer(retained.node, retained.role, staleMs, form, probe);
    throw new EncapiError(
      'unavailable',
      'the database lost this node longer ago than ENCAPI_MAX_STALE; apply its stack, or delete it',
    );
  }

  private async answer(
    node: LoadedNode,
    role: LoadedRole,
    staleMs: number | undefined,
    form: EncForm,
    probe: boolean,
  ): Promise<Answer> {
    if (!probe) this.recorder.known(node);
    const resolved = await this.resolve(node.certname);
    const document = resolved ? node.write(form, role, resolved) : node.document(form, role);
    return { document, source: 'encapi', staleMs };
  }

  private notFound(): EncapiError {
    return notFound(this.follower.records.hasHeldNodes ? [] : [{ path: [], message: NEVER_HELD_A_NODE }]);
  }

  /** 404 means "known not to exist", and another replica may have written the node a moment ago. */
  private async afterConfirming(certname: string, form: EncForm, probe: boolean): Promise<Answer> {
    await this.follower.confirm();
    const known = this.fromMemory(certname, form, probe);
    if (known) return known;
    if (certnameProblem(certname.toLowerCase())) throw this.notFound();
    const classification = await this.fallback?.classify(certname, form);
    if (!probe) this.recorder.unknown(classification ? 'fallback' : 'unknown', certname);
    if (!classification) throw this.notFound();
    return { document: encDocument(classification, form), source: 'fallback', staleMs: undefined };
  }
}
