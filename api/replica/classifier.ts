import { type EncForm, encDocument } from '../../core/classify/enc-document.ts';
import { incompleteMembers } from '../../core/classify/members.ts';
import { toResolve } from '../../core/classify/resolve.ts';
import { EncapiError, notFound } from '../../core/errors/encapi-error.ts';
import { admittedNode, isCatchAll } from '../../core/match/groups.ts';
import { subjectOf } from '../../core/match/subject.ts';
import type { Group } from '../../core/model/records.ts';
import { certnameProblem } from '../../core/validate/names.ts';
import type { JsonObject } from '../../core/values/json.ts';
import type { CobblerScript, PassedOn } from '../../sources/source.ts';
import { Fallback } from './fallback.ts';
import type { Follower } from './follower.ts';
import type { LoadedLayers } from './loaded-layers.ts';
import { type LoadedNode, writeDocument } from './loaded-node.ts';
import type { Recorder } from './recorder.ts';
import { resolveDistro } from './resolver.ts';
import { RoleMembers } from './role-members.ts';
import { servedJson } from './served.ts';

export interface LookupSettings {
  distroApiUrl: string | undefined;
  fallbackUrl: string | undefined;
  fallbackScript: CobblerScript;
  maxStaleMs: number;
}

export interface Answer {
  document: string;
  source: 'encapi' | 'admitted' | 'fallback';
  /** The group that admits the host. */
  group?: string;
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
  private readonly roleMembers: RoleMembers;

  constructor(follower: Follower, recorder: Recorder, settings: LookupSettings) {
    this.follower = follower;
    this.recorder = recorder;
    this.settings = settings;
    this.roleMembers = new RoleMembers(follower.records);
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
    return node.document(form, records.layersOf(node), records.roomForDocument);
  }

  /** A probe, such as the gate's, is not recorded as a lookup by the node. */
  async lookUp(certname: string, form: EncForm, probe: boolean): Promise<Answer> {
    // The gate closes on a stale answer, so a replica that is only busy gets the chance to catch up.
    if (probe && this.follower.staleness() !== undefined) await this.follower.confirm().catch(() => {});
    return this.fromMemory(certname, form, probe) ?? this.afterConfirming(certname, form, probe);
  }

  /** The name under which the database has a node, or a group admits the host. Undefined if neither is so. */
  async identify(asked: string): Promise<string | undefined> {
    await this.follower.confirm();
    const { records } = this.follower;
    const isAdmitted = !certnameProblem(asked.toLowerCase()) && records.groups.admitting(asked).length > 0;
    return records.find(asked)?.certname ?? (isAdmitted ? asked.toLowerCase() : undefined);
  }

  /** What the distro resolver gives a host, if there is a resolver. */
  resolve(certname: string): Promise<JsonObject> | undefined {
    return this.settings.distroApiUrl ? resolveDistro(this.settings.distroApiUrl, certname) : undefined;
  }

  /** The certnames of all nodes that get a role's class. It fails where it cannot be sure of having them all. */
  async members(role: string, environment?: string): Promise<{ names: string[]; staleMs: number | undefined }> {
    // Another replica may have stored a member a moment ago.
    if (!this.follower.failing) await this.follower.confirm().catch(() => {});
    const { hasHeldNodes, retainedNodes } = this.follower.records;
    const whyNot = this.whyNotReady() ?? (hasHeldNodes || retainedNodes.size > 0 ? undefined : NEVER_HELD_A_NODE);
    if (whyNot) throw new EncapiError('unavailable', whyNot);
    if (this.fallback) {
      const reason = 'ENCAPI_FALLBACK_URL is set, so hosts that are not seeded may get it; unset that first';
      throw incompleteMembers(role, reason);
    }
    const { names, retainedSince } = this.roleMembers.of(role, environment);
    return {
      names,
      staleMs: retainedSince === undefined ? this.follower.staleness() : this.ageOfRetained(retainedSince),
    };
  }

  /** What this replica would serve for each node of a stack: a `Served`, as pieces of JSON. */
  async served(stack: string, merged: boolean): Promise<AsyncIterable<string>> {
    await this.follower.sync();
    return servedJson(this.follower.records, stack, merged);
  }

  private resolveForLookup(certname: string, probe: boolean): Promise<JsonObject> | undefined {
    return this.resolve(certname)?.catch((error) => {
      if (!probe) this.recorder.failed(certname, this.follower.records.find(certname));
      throw error;
    });
  }

  private askFallback(certname: string, form: EncForm, probe: boolean): Promise<PassedOn | undefined> | undefined {
    return this.fallback?.classify(certname, form).catch((error) => {
      if (!probe) {
        this.recorder.note('fallback', certname);
        this.recorder.failed(certname);
      }
      throw error;
    });
  }

  private fromMemory(certname: string, form: EncForm, probe: boolean): Promise<Answer> | undefined {
    const { records } = this.follower;
    const node = records.find(certname);
    if (node) {
      const whyNotReady = this.whyNotReady();
      if (whyNotReady) throw new EncapiError('unavailable', whyNotReady);
      return this.answer(node, records.layersOf(node), this.follower.staleness(), form, probe);
    }
    const retained = records.findRetained(certname);
    if (!retained) return undefined;
    return this.answer(retained.node, retained, this.ageOfRetained(retained.confirmedAt), form, probe);
  }

  /** Throws once it is too old to serve. */
  private ageOfRetained(confirmedAt: number): number {
    const staleMs = Math.max(0, Date.now() - confirmedAt);
    if (staleMs < this.settings.maxStaleMs) return staleMs;
    throw new EncapiError(
      'unavailable',
      'the database lost this node longer ago than ENCAPI_MAX_STALE; apply its stack, or delete it',
    );
  }

  private async answer(
    node: LoadedNode,
    layers: LoadedLayers,
    staleMs: number | undefined,
    form: EncForm,
    probe: boolean,
  ): Promise<Answer> {
    if (!probe) this.recorder.known(node);
    const resolved = await this.resolveForLookup(node.certname, probe);
    const document = resolved
      ? node.write(form, layers, resolved)
      : node.document(form, layers, this.follower.records.roomForDocument);
    return { document, source: 'encapi', staleMs };
  }

  private notFound(): EncapiError {
    return notFound(this.follower.records.hasHeldNodes ? [] : [{ path: [], message: NEVER_HELD_A_NODE }]);
  }

  /** 404 means "known not to exist" and a listed node always wins, but another replica may have written it a moment ago. */
  private async afterConfirming(certname: string, form: EncForm, probe: boolean): Promise<Answer> {
    const isValid = !certnameProblem(certname.toLowerCase());
    const admitting = (): Group | undefined =>
      isValid ? this.follower.records.groups.admitting(certname)[0] : undefined;
    // A catch-all would also answer for every node that was listed since, so it waits for the database.
    const servesStale = (group = admitting()): boolean => Boolean(group && !isCatchAll(group) && !this.whyNotReady());
    if (!(this.follower.failing && servesStale())) {
      await this.follower.confirm().catch((error) => {
        if (!servesStale()) throw error;
      });
    }
    const known = this.fromMemory(certname, form, probe);
    if (known) return known;
    if (!isValid) throw this.notFound();
    const group = admitting();
    if (group && !(this.fallback && isCatchAll(group))) return this.admit(group, certname, form, probe);
    const passedOn = await this.askFallback(certname, form, probe);
    // The old classifier may still know a host that a catch-all would give a default to.
    if (group && !passedOn?.isKnown) return this.admit(group, certname, form, probe);
    if (!probe) this.recorder.note(passedOn ? 'fallback' : 'unknown', certname);
    if (!passedOn) throw this.notFound();
    return { document: encDocument(passedOn.classification, form), source: 'fallback', staleMs: undefined };
  }

  /** Nothing is kept for an admitted host, because anyone can make up names. */
  private async admit(group: Group, asked: string, form: EncForm, probe: boolean): Promise<Answer> {
    const { records } = this.follower;
    const node = admittedNode(group, asked.toLowerCase());
    const layers = { role: records.roleNamed(node.role), groups: records.groups.matching(subjectOf(node)) };
    const staleMs = this.follower.staleness();
    if (!probe) this.recorder.note('admitted', node.certname);
    const document = writeDocument(toResolve(node), form, layers, await this.resolveForLookup(node.certname, probe));
    return { document, source: 'admitted', group: group.name, staleMs };
  }
}
