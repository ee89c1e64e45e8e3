import { setImmediate } from 'node:timers/promises';
import { type EncForm, encDocument } from '../../core/enc-document.ts';
import { EncapiError, notFound } from '../../core/faults.ts';
import type { JsonObject } from '../../core/json.ts';
import { certnameFault } from '../../core/names.ts';
import type { Served } from '../../core/schemas/stacks.ts';
import type { Settings } from '../settings.ts';
import type { HeldNode } from './estate.ts';
import { Fallback } from './fallback.ts';
import type { Follower } from './follower.ts';
import type { Recorder } from './recorder.ts';
import { resolveDistro } from './resolver.ts';

export interface Answer {
  document: string;
  source: 'encapi' | 'fallback';
  /** Set when the database could not vouch for the answer just now. */
  staleMs: number | undefined;
}

const NODES_PER_TURN = 500;

/** Answers lookups from memory. */
export class Classifier {
  private readonly follower: Follower;
  private readonly recorder: Recorder;
  private readonly settings: Settings;
  private readonly fallback: Fallback | undefined;

  constructor(follower: Follower, recorder: Recorder, settings: Settings) {
    this.follower = follower;
    this.recorder = recorder;
    this.settings = settings;
    this.fallback = settings.fallbackUrl ? new Fallback(settings.fallbackUrl) : undefined;
  }

  /** Why this replica should get no traffic, if it should not. */
  unreadiness(): string | undefined {
    if (!this.follower.loaded) return 'the estate is not loaded yet';
    const tooOld = (this.follower.staleness() ?? -1) > this.settings.maxStaleMs;
    return tooOld ? 'the database has been unavailable for longer than ENCAPI_MAX_STALE' : undefined;
  }

  /** Not async, because the usual lookup needs no promise. A probe is not a node asking. */
  lookUp(certname: string, form: EncForm, probe: boolean): Answer | Promise<Answer> {
    const node = this.follower.estate.find(certname);
    return node ? this.known(node, form, probe) : this.afterConfirming(certname, form, probe);
  }

  resolve(certname: string): Promise<JsonObject> | undefined {
    return this.settings.distroApiUrl ? resolveDistro(this.settings.distroApiUrl, certname) : undefined;
  }

  /** What this replica would serve for each node of a stack. */
  async served(stack: string): Promise<Served> {
    await this.follower.sync();
    const { nodes: all, roles } = this.follower.estate;
    const held = [...all.values()].filter((node) => node.stack === stack);
    const nodes: Served['nodes'] = [];
    for (const node of held) {
      const classification = node.classify(roles.get(node.role) ?? {});
      const count = nodes.push({ certname: node.certname, ...classification, environment: node.declaredEnvironment });
      if (count % NODES_PER_TURN === 0) await setImmediate();
    }
    return { role_defaults: Object.fromEntries(roles), nodes };
  }

  private known(node: HeldNode, form: EncForm, probe: boolean): Answer | Promise<Answer> {
    const staleMs = this.follower.staleness();
    const unreadiness = staleMs === undefined ? undefined : this.unreadiness();
    if (unreadiness) throw new EncapiError('unavailable', unreadiness);
    if (!probe) this.recorder.known(node);
    const defaults = this.follower.estate.defaultsOf(node);
    const resolving = this.resolve(node.certname);
    if (!resolving) return { document: node.document(form, defaults), source: 'encapi', staleMs };
    return resolving.then((resolved) => ({
      document: encDocument(node.classify(defaults, resolved), form),
      source: 'encapi',
      staleMs,
    }));
  }

  /** 404 means "known not to exist", and another replica may have written the node a moment ago. */
  private async afterConfirming(certname: string, form: EncForm, probe: boolean): Promise<Answer> {
    await this.follower.confirm();
    const node = this.follower.estate.find(certname);
    if (node) return this.known(node, form, probe);
    if (certnameFault(certname.toLowerCase())) throw notFound();
    const classification = await this.fallback?.classify(certname);
    if (!probe) this.recorder.stranger(classification ? 'fallback' : 'unknown', certname);
    if (!classification) throw notFound();
    return { document: encDocument(classification, form), source: 'fallback', staleMs: undefined };
  }
}
