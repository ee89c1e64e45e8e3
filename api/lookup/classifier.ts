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

  /** The answer to a node that asks, if it takes no waiting and needs no remark. Otherwise `lookUp` has it. */
  readyDocument(certname: string, form: EncForm): string | undefined {
    const { estate } = this.follower;
    const node = estate.nodes.get(certname);
    if (!node || this.settings.distroApiUrl || this.follower.staleness() !== undefined) return undefined;
    this.recorder.known(node);
    return node.document(form, estate);
  }

  /** A probe is not a node asking. */
  async lookUp(certname: string, form: EncForm, probe: boolean): Promise<Answer> {
    // The gate closes on a stale answer, so a replica that is only busy gets the chance to catch up.
    if (probe && this.follower.staleness() !== undefined) await this.follower.confirm().catch(() => {});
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

  private async known(node: HeldNode, form: EncForm, probe: boolean): Promise<Answer> {
    const staleMs = this.follower.staleness();
    const unreadiness = this.unreadiness();
    if (unreadiness) throw new EncapiError('unavailable', unreadiness);
    if (!probe) this.recorder.known(node);
    const { estate } = this.follower;
    // Both taken before the resolver is asked, so that the node and its role are of one moment.
    const [defaults, plain] = [estate.defaultsOf(node), node.document(form, estate)];
    const resolved = await this.resolve(node.certname);
    return {
      document: resolved ? encDocument(node.classify(defaults, resolved), form) : plain,
      source: 'encapi',
      staleMs,
    };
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
