import type { Classification } from '../../core/classify/classification.ts';
import { documentOfNode, type EncForm, encDocument } from '../../core/classify/enc-document.ts';
import { admissionFailure, answerFailure, failureError } from '../../core/classify/fact-failures.ts';
import { sharedLayers } from '../../core/classify/layering.ts';
import { decideLookup, type HostKnowledge } from '../../core/classify/lookup.ts';
import { incompleteMembers } from '../../core/classify/members.ts';
import { EncapiError, notFound } from '../../core/errors/encapi-error.ts';
import { admittedNode } from '../../core/match/groups.ts';
import type { Group, Node } from '../../core/model/records.ts';
import { AS_STORED, type Shown } from '../../core/model/secrets.ts';
import { certnameProblem } from '../../core/validate/names.ts';
import type { JsonObject } from '../../core/values/json.ts';
import type { Params } from '../../core/values/value.ts';
import type { CobblerScript, PassedOn } from '../../sources/source.ts';
import { isUnlisted } from '../store/feed.ts';
import type { Db } from '../store/tables.ts';
import { Fallback } from './fallback.ts';
import type { Follower } from './follower.ts';
import type { Generation } from './generation.ts';
import { type LoadedLayers, type LoadedNode, withFacts } from './loaded-node.ts';
import { DIGEST_OF_NO_FACTS, factsForLookup, isFirstRequest, type LookupFacts, type SentBody } from './lookup-facts.ts';
import type { Asker, Recorder } from './recorder.ts';
import { resolveDistro } from './resolver.ts';
import { RECOVERY, Retained } from './retained.ts';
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
  /** What the distro resolver gave, if it was asked. */
  resolved?: JsonObject;
  /** Whether the lookup has brought a path that no rule reads. */
  hasUnread?: boolean;
}

/** `encapi-enc` looks for these words, and then tries its next server and its cache. */
export const NEVER_HELD_A_NODE = 'the database has never held a node';

type Knowledge = HostKnowledge<LoadedNode, PassedOn>;

interface Lookup {
  certname: string;
  form: EncForm;
  asker: Asker;
  /** A page that shows the answer to a caller without a token hides the secrets. */
  shown: Shown;
  facts: LookupFacts;
}

function documentFor(
  { form, shown }: Lookup,
  node: Node,
  { role, groups }: LoadedLayers,
  resolved?: JsonObject,
): string {
  return documentOfNode(
    shown(node),
    sharedLayers(shown(role.values), groups.map(shown)),
    form,
    shown({ params: resolved }).params,
  );
}

/** For the answer of the fallback. */
function asShown({ classes, parameters, ...rest }: Classification, shown: Shown): Classification {
  const hidden = (params: Params): Params => shown({ params }).params;
  const inClasses = (list: Classification['classes']): Classification['classes'] =>
    list.map(([name, params]) => [name, hidden(params)]);
  return {
    ...rest,
    parameters: hidden(parameters),
    classes: inClasses(classes),
    classesByDefault: rest.classesByDefault && inClasses(rest.classesByDefault),
  };
}

/** Answers lookups from memory. */
export class Classifier {
  private readonly fallback: Fallback | undefined;
  private readonly roleMembers: RoleMembers;

  constructor(
    private readonly db: Db,
    private readonly follower: Follower,
    private readonly recorder: Recorder,
    private readonly settings: LookupSettings,
  ) {
    this.roleMembers = new RoleMembers(follower.records, follower.facts);
    this.fallback = settings.fallbackUrl ? new Fallback(settings.fallbackUrl, settings.fallbackScript) : undefined;
  }

  /** Why this replica should get no traffic, if it should not. */
  whyNotReady(): string | undefined {
    if (!this.follower.loaded) return 'the estate is not loaded yet';
    const tooOld = (this.follower.staleness() ?? -1) > this.settings.maxStaleMs;
    return tooOld ? 'the database has been unavailable for longer than ENCAPI_MAX_STALE' : undefined;
  }

  /**
   * The document of a known node, if memory is current and there is no resolver to ask. Otherwise use `lookUp`. A lookup
   * that brings facts gives the digest of its body, which must be that of the host's last one.
   */
  immediateDocument(certname: string, form: EncForm, compiler?: string, digest?: string): string | undefined {
    const { records, facts } = this.follower;
    const node = records.nodes.get(certname);
    if (!node || records.retained || this.settings.distroApiUrl || this.follower.staleness() !== undefined)
      return undefined;
    const { sentFields, id } = records.groups;
    const host = sentFields.length > 0 ? facts.hosts.get(certname.toLowerCase()) : undefined;
    const isExpected =
      sentFields.length > 0 ? host?.digest === digest && host?.digestFor === id : digest === DIGEST_OF_NO_FACTS;
    if (digest !== undefined && !isExpected) return undefined;
    const layers = records.layersOf(node, host?.text);
    if (layers.failure) return undefined;
    if (host && digest !== undefined) facts.confirm(certname.toLowerCase(), host, sentFields);
    this.recorder.known(node, compiler);
    return node.document(form, layers, records.roomForDocument);
  }

  /** Carries out what `decideLookup` says, until that is an answer or an error. */
  async lookUp(certname: string, form: EncForm, asker: Asker, shown = AS_STORED, sent?: SentBody): Promise<Answer> {
    const { isProbe } = asker;
    const { follower } = this;
    const { records } = follower;
    // The gate closes on a stale answer, so a replica that is only busy gets the chance to catch up.
    if (isProbe && follower.staleness() !== undefined) await follower.confirm().catch(() => {});
    const isValidName = !certnameProblem(certname.toLowerCase());
    let database: Knowledge['database'] = follower.failing ? 'failing' : 'following';
    let fallback: Knowledge['fallback'] = this.fallback && 'unasked';
    let databaseError: unknown;
    for (;;) {
      // Each turn reads them anew, since the rules and the known facts may have changed meanwhile.
      const facts = factsForLookup(follower, certname, sent, !isProbe && isValidName);
      const lookup = { certname, form, asker, shown, facts };
      const generation = this.generationFor(certname, facts.text);
      const decision = decideLookup<LoadedNode, PassedOn>({
        ...this.inMemory(lookup, generation),
        isValidName,
        database,
        fallback,
      });
      switch (decision.kind) {
        case 'ask_database':
          databaseError = await follower.confirm().catch((error) => error);
          database = databaseError ? await this.askLaterSchema(certname) : 'confirmed';
          break;
        case 'ask_fallback':
          fallback = await this.askFallback(lookup);
          break;
        case 'listed':
          return this.answerNode(lookup, generation, decision.node);
        case 'admitted':
          return this.answerAdmitted(lookup, generation, decision.group);
        case 'fallback':
          this.recorder.note('fallback', certname, asker);
          return {
            document: encDocument(asShown(decision.passedOn.classification, shown), form),
            source: 'fallback',
            staleMs: undefined,
            hasUnread: facts.hasUnread,
          };
        case 'refused':
          if (!isFirstRequest(sent)) this.recorder.failed(certname, asker, generation.find(certname));
          throw failureError(decision.failure);
        case 'not_found':
          if (isValidName) this.recorder.note('unknown', certname, asker);
          throw notFound(records.hasHeldNodes ? [] : [{ path: [], message: NEVER_HELD_A_NODE }]);
        case 'database_failed':
          throw databaseError;
        case 'unavailable':
          throw new EncapiError('unavailable', decision.reason);
      }
    }
  }

  /** The name under which the database has a node, or a group admits the host. Undefined if neither is so. */
  async identify(asked: string): Promise<string | undefined> {
    await this.follower.confirm();
    const { records, facts } = this.follower;
    const groups = records.groups.knowing(facts.valuesOf);
    const isAdmitted = !certnameProblem(asked.toLowerCase()) && groups.admitting(asked).length > 0;
    return records.find(asked)?.certname ?? (isAdmitted ? asked.toLowerCase() : undefined);
  }

  /** What the distro resolver gives a host, if there is a resolver. */
  resolve(certname: string): Promise<JsonObject> | undefined {
    return this.settings.distroApiUrl ? resolveDistro(this.settings.distroApiUrl, certname) : undefined;
  }

  /** The certnames of all nodes that get a role's class. It fails where it cannot be sure of having them all. */
  async members(
    role: string,
    environment?: string,
  ): Promise<{ names: string[]; staleMs: number | undefined; factsSeenAt: number }> {
    // Another replica may have stored a member a moment ago.
    if (!this.follower.failing) await this.follower.confirm().catch(() => {});
    const { hasHeldNodes } = this.follower.records;
    const whyNot = this.whyNotReady() ?? (hasHeldNodes ? undefined : NEVER_HELD_A_NODE);
    if (whyNot) throw new EncapiError('unavailable', whyNot);
    if (this.fallback) {
      const reason = 'ENCAPI_FALLBACK_URL is set, so hosts that are not seeded may get it; unset that first';
      throw incompleteMembers(role, reason);
    }
    const staleMs = this.follower.staleness();
    const { names, retained: source, factsSeenAt } = await this.roleMembers.of(role, environment);
    return { names, factsSeenAt, staleMs: source ? this.stalenessOf(source) : staleMs };
  }

  /** What this replica serves for a stack: a `Served`, as pieces of JSON. */
  async served(stack: string): Promise<AsyncIterable<string>> {
    await this.follower.sync();
    return servedJson(this.follower.records, stack);
  }

  /** An override has no effect on a host whose answer does not come from the database. */
  refuseUnlessCurrent(certname: string): void {
    if (this.generationFor(certname) !== this.follower.records)
      throw new EncapiError('conflict', `${certname} gets the answer that the database has lost; first ${RECOVERY}`);
  }

  /** It fails for a host that needs what is lost, and that the retained generation has no answer for. */
  private generationFor(certname: string, facts?: string): Generation {
    const source = this.follower.records.sourceFor(certname, facts);
    if (source) return source;
    throw new EncapiError('unavailable', `the database has lost a part of this host's answer; ${RECOVERY}`);
  }

  private inMemory(
    { certname, facts }: Lookup,
    generation: Generation,
  ): Omit<Knowledge, 'isValidName' | 'database' | 'fallback'> {
    const whyNotReady = this.whyNotReady();
    const listed = generation.find(certname);
    if (listed) return { listed, whyNotReady, answerFailure: generation.layersOf(listed, facts.text).failure };
    const hasLostNodes = Boolean(this.follower.records.retained?.missing.size);
    const whyNotKnown = hasLostNodes ? `the database has lost nodes, and this may be one; ${RECOVERY}` : undefined;
    const groups = withFacts(generation.groups, facts.text);
    const [admitting] = groups.admitting(certname);
    const node = admitting && groups.onFacts.size > 0 ? admittedNode(admitting, certname.toLowerCase()) : undefined;
    return {
      admitting,
      admissionFailure: admissionFailure(groups, certname),
      answerFailure:
        node &&
        answerFailure(node, groups, sharedLayers(generation.roleNamed(node.role).values, groups.matching(node))),
      whyNotReady,
      whyNotKnown,
    };
  }

  /** It fails for a retained generation that is too old to be served. */
  private stalenessOf(generation: Generation): number | undefined {
    if (!(generation instanceof Retained)) return this.follower.staleness();
    const age = Math.max(0, Date.now() - generation.confirmedAt);
    if (age < this.settings.maxStaleMs) return age;
    throw new EncapiError('unavailable', `the database lost this answer longer ago than ENCAPI_MAX_STALE; ${RECOVERY}`);
  }

  private async askLaterSchema(certname: string): Promise<'unlisted' | 'failed'> {
    if (!this.follower.otherVersion?.isNewer) return 'failed';
    return (await isUnlisted(this.db, certname).catch(() => false)) ? 'unlisted' : 'failed';
  }

  private askResolver(certname: string, asker: Asker): Promise<JsonObject> | undefined {
    return this.resolve(certname)?.catch((error) => {
      this.recorder.failed(certname, asker, this.follower.records.find(certname));
      throw error;
    });
  }

  private askFallback({ certname, form, asker }: Lookup): Promise<PassedOn | undefined> | undefined {
    return this.fallback?.classify(certname, form).catch((error) => {
      this.recorder.note('fallback', certname, asker);
      this.recorder.failed(certname, asker);
      throw error;
    });
  }

  private async answerNode(lookup: Lookup, generation: Generation, node: LoadedNode): Promise<Answer> {
    const { form, asker, shown, facts } = lookup;
    const staleMs = this.stalenessOf(generation);
    const layers = generation.layersOf(node, facts.text);
    if (!asker.isProbe) this.recorder.known(node, asker.compiler);
    const resolved = await this.askResolver(node.certname, asker);
    const document =
      resolved || shown !== AS_STORED
        ? documentFor(lookup, node.toRecord(), layers, resolved)
        : node.document(form, layers, this.follower.records.roomForDocument);
    return { document, source: 'encapi', staleMs, resolved, hasUnread: facts.hasUnread };
  }

  /** Nothing is kept for an admitted host, because anyone can make up names. */
  private async answerAdmitted(lookup: Lookup, generation: Generation, group: Group): Promise<Answer> {
    const { certname, asker, facts } = lookup;
    const staleMs = this.stalenessOf(generation);
    const node = admittedNode(group, certname.toLowerCase());
    const layers = {
      role: generation.roleNamed(node.role),
      groups: withFacts(generation.groups, facts.text).matching(node),
    };
    this.recorder.note('admitted', node.certname, asker);
    const resolved = await this.askResolver(node.certname, asker);
    const document = documentFor(lookup, node, layers, resolved);
    return { document, source: 'admitted', group: group.name, staleMs, resolved, hasUnread: facts.hasUnread };
  }
}
