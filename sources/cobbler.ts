import { addedParameters, classify, classNames, hasClassParameters } from '../core/classify/classification.ts';
import type { EncAnswer } from '../core/classify/enc-answer.ts';
import { isBlank, readAsForeign, readAsPassedOn, readAsWritten } from '../core/classify/enc-answer.ts';
import type { EncForm } from '../core/classify/enc-document.ts';
import { type DeclaredNode, toNode } from '../core/model/declarations.ts';
import { TESTING } from '../core/model/placement.ts';
import { counted, quote, someOf } from '../core/text/display.ts';
import { wirePath, withoutTrailingSlash } from '../core/text/urls.ts';
import { isEmpty } from '../core/values/json.ts';
import { readAsPyYaml } from '../core/values/yaml-scalars.ts';
import type { Note } from '../inventory/from-import.ts';
import {
  hasRecords,
  nodeAsScriptGives,
  readWithNotes,
  reshapedNode,
  throughScript,
  withoutRecords,
} from './cobbler-answers.ts';
import { listSystems, primaryName } from './cobbler-systems.ts';
import { Remote } from './remote.ts';
import {
  COBBLER_SCRIPTS,
  type CobblerScript,
  type DeclareOptions,
  type HostList,
  noEnvironmentNote,
  type OldClassifier,
  type PassedOn,
  type Source,
  type SourceSettings,
  type Today,
} from './source.ts';
import { TodaysReader } from './todays-reader.ts';

// Cobbler as a source: its systems by XML-RPC, and each host's answer from its Puppet route.

interface CobblerSettings extends SourceSettings {
  cobblerScript?: CobblerScript | null;
  primaryNames?: boolean;
}

/** Cobbler's root, from any of the addresses by which people know it. */
function cobblerRoot(url: string): string {
  return withoutTrailingSlash(url.replace(/\/(?:cobbler_api|cobbler_web|cblr)(?:\/.*)?$/, ''));
}

async function listHosts(remote: Remote, primaryOnly = false): Promise<HostList> {
  const systems = await listSystems(remote);
  const nameless = systems.filter(({ dnsNames }) => dnsNames.length === 0).map(({ name }) => name);
  const cause = 'left out: no interface has a dns_name, so Cobbler cannot classify it';
  const summary = `not checked, for want of a dns_name: ${counted(nameless.length, 'Cobbler system')} (${someOf(nameless)})`;
  const further = systems.flatMap((system) =>
    system.dnsNames
      .filter((name) => name !== primaryName(system))
      .map((host) => ({
        host,
        cause: primaryOnly
          ? "left out: it is not its system's primary name"
          : "it is not its system's primary name, and may never ask; --primary-names leaves it out",
        detail: `of ${system.name}`,
      })),
  );
  return {
    certnames: systems.flatMap((system) => (primaryOnly ? (primaryName(system) ?? []) : system.dnsNames)),
    hostNotes: [...nameless.map((host) => ({ host, cause })), ...further],
    notes: nameless.length > 0 ? [summary] : [],
  };
}

const RECORDS_FAIL =
  'puppet_parameterized_classes is off, so with a script that passes the YAML through, Puppet fails today with "has no parameter named"';

function dependsOnScript(answer: EncAnswer): boolean {
  return answer.environment === TESTING || hasClassParameters(answer);
}

/** What an import should say about the way in which a host is served. */
function deliveryNotes(answer: EncAnswer, node: DeclaredNode, script: CobblerScript): Note[] {
  const parameterized = answer.classes.filter(([, params]) => !isEmpty(params)).map(([name]) => name);
  const fate = node.verbatim ? 'left out' : 'kept back with send_class_params: false';
  const notes: (Note | false)[] = [
    isBlank(answer) && { cause: 'Cobbler does not know this host; imported without a role, as Puppet gets it today' },
    !node.verbatim && answer.environment === undefined && noEnvironmentNote('status'),
    script === 'reshape' &&
      parameterized.length > 0 && {
        cause: `its class parameters are ${fate}, because the list form drops them; if Puppet gets them today, give --cobbler-script passthrough`,
        detail: parameterized.join(', '),
      },
    script === 'reshape' &&
      answer.environment === TESTING && {
        cause:
          'its status is testing, so the agent chooses; if Puppet gets testing today, give --cobbler-script passthrough',
      },
  ];
  return notes.filter((note) => note !== false);
}

class CobblerClassifier implements OldClassifier {
  private readonly script: CobblerScript;

  constructor(
    private readonly remote: Remote,
    private readonly statedScript: CobblerScript | undefined,
    private readonly reader: TodaysReader,
  ) {
    const script = statedScript ?? COBBLER_SCRIPTS[0];
    this.script = script;
    if (!COBBLER_SCRIPTS.includes(script))
      throw new Error(`the kind of script is ${quote(String(script))}; give ${COBBLER_SCRIPTS.join(' or ')}`);
  }

  /** Either script leaves a string bare that PyYAML does, so Puppet reads values as it would read Cobbler's own text. */
  async today(certname: string): Promise<Today> {
    const document = await this.ask(certname);
    // What Cobbler cannot have written, such as a proxy's page, is a failure to ask it.
    const written = readAsWritten(document, readAsPyYaml);
    if (this.script === 'passthrough' && hasRecords(written)) throw new Error(RECORDS_FAIL);
    const outcome = await this.reader.read(document);
    // A bare date fails the run. Read as it is written, it becomes a difference that names its parameter.
    const read = outcome.kind === 'answer' ? outcome.answer : readAsForeign(document);
    if (!read) return outcome;
    const answer = withoutRecords(read);
    const doubts = [...(outcome.doubts ?? [])];
    if (!this.statedScript && dependsOnScript(answer))
      doubts.push({ reason: 'cobblerScript', detail: 'it has class parameters or the status testing' });
    return { kind: 'answer', answer: throughScript(answer, this.script), heldClasses: answer.classes, doubts };
  }

  async declare(host: string, options: DeclareOptions): Promise<{ node: DeclaredNode; notes: Note[] }> {
    const { roleOf, keepAsRead = false } = options;
    const { script } = this;
    const lowerCase = host.toLowerCase();
    const { answer, notes } = readWithNotes(await this.ask(keepAsRead ? lowerCase : host), keepAsRead);
    if (isBlank(answer) && !keepAsRead && host !== lowerCase) return this.declare(lowerCase, options);
    const role = roleOf(classNames(answer));
    const keepsAnswer = keepAsRead || script === 'passthrough' || isBlank(answer);
    const node = keepsAnswer ? nodeAsScriptGives(host, answer, script, role) : reshapedNode(host, answer, role);
    return { node, notes: [...notes, ...deliveryNotes(answer, node, script)] };
  }

  /** A client of the wire form gets what Cobbler means, and Puppet what it reads today. */
  async passOn(certname: string, form: EncForm, signal: AbortSignal): Promise<PassedOn> {
    const document = await this.ask(certname, signal);
    const answer = withoutRecords(readAsWritten(document, readAsPyYaml));
    const { classes, environment = TESTING, parameters } = answer;
    const isKnown = !isBlank(answer);
    if (form === 'wire') {
      const added = addedParameters(null, classNames({ classes }), environment);
      return { classification: { classes, environment, imposesEnvironment: true, parameters, added }, isKnown };
    }
    const node = nodeAsScriptGives(certname, withoutRecords(readAsPassedOn(document)), this.script, null);
    return { classification: classify(toNode({ ...node, enc_variables: true }), []), isKnown };
  }

  notes(): string[] {
    return this.reader.notes();
  }

  close(): void {
    this.reader.close();
  }

  /** Cobbler never answers 404 for a host. A 404 means a wrong URL or a version without this route, and is a failure. */
  private ask(host: string, signal?: AbortSignal): Promise<string> {
    return this.remote.call(wirePath(host), { signal }, ({ text }) => text());
  }
}

export function open({ server, cobblerScript, primaryNames, env }: CobblerSettings): Source {
  const remote = new Remote({ ...server, url: cobblerRoot(server.url) });
  return {
    hosts: () => listHosts(remote, primaryNames),
    classifier: new CobblerClassifier(remote, cobblerScript ?? undefined, new TodaysReader(env)),
  };
}
