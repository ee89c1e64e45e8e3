import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../core/errors/message.ts';
import { factsInDocument, factsInRows, type HostFacts, parseFacts, puppetDbRows } from '../../core/gate/facts.ts';
import type { Doubt } from '../../core/gate/unproved.ts';
import { printable } from '../../core/text/display.ts';
import type { Value } from '../../core/values/value.ts';
import { readTextFile } from '../../io/text-file.ts';
import type { NamedSource } from '../../sources/open.ts';
import type { Source } from '../../sources/source.ts';

function readDocument(path: string): Value {
  const text = readTextFile(path);
  try {
    return parseFacts(text, /\.ya?ml$/i.test(path) ? 'yaml' : 'json');
  } catch (error) {
    throw new Error(`${path}: ${messageOf(error)}`);
  }
}

/** Finds a host's facts in a folder of files or a saved reply of PuppetDB, and else in PuppetDB itself. */
export class FactsFinder {
  private readonly saved: Map<string, Value[]> | undefined;
  private opened: Promise<Source[]> | undefined;

  constructor(
    private readonly path: string | undefined,
    private readonly sources: NamedSource[],
  ) {
    if (path === undefined || statSync(path, { throwIfNoEntry: false })?.isDirectory()) return;
    this.saved = puppetDbRows(readDocument(path));
    if (!this.saved)
      throw new Error(`${path} is neither a folder of facts nor a reply of PuppetDB's inventory or facts endpoint`);
  }

  /** Rejects if PuppetDB cannot be asked. */
  async find(certname: string): Promise<HostFacts | Doubt> {
    let given: HostFacts | undefined;
    try {
      given = this.inFiles(certname);
    } catch (error) {
      return { reason: 'unusableFacts', detail: printable(messageOf(error)) };
    }
    if (given?.trusted && (given.environment ?? given.lastEnvironment)) return given;
    const stored = await (await this.factSource())?.facts?.(certname);
    if (!given) return stored ?? { reason: 'noFacts', detail: `looked in ${this.places()}` };
    return {
      ...given,
      trusted: given.trusted ?? stored?.trusted,
      environment: given.environment ?? stored?.environment,
      lastEnvironment: given.lastEnvironment ?? stored?.lastEnvironment,
    };
  }

  /** The hosts that have a file, or that PuppetDB lists as active. */
  async certnames(): Promise<string[]> {
    const { path, saved } = this;
    const files = path === undefined || saved ? [] : readdirSync(path);
    const stored = await (await this.factSource())?.hosts?.();
    const inFiles = files.flatMap((file) => /^([^.].*)\.(?:json|yaml)$/.exec(file)?.[1] ?? []);
    return [...new Set([...inFiles, ...(saved?.keys() ?? []), ...(stored?.certnames ?? [])])].sort();
  }

  places(): string {
    return printable([...(this.path ? [this.path] : []), ...this.sources.map(({ title }) => title)].join(' and '));
  }

  private async factSource(): Promise<Source | undefined> {
    this.opened ??= Promise.all(this.sources.map(({ open }) => open()));
    return (await this.opened).find(({ facts }) => facts);
  }

  private inFiles(certname: string): HostFacts | undefined {
    const { path, saved } = this;
    if (path === undefined) return undefined;
    if (saved) return saved.has(certname) ? factsInRows(certname, saved.get(certname) ?? []) : undefined;
    // Puppet changed the format of its cache, and leaves the older file behind.
    const [newest] = ['json', 'yaml']
      .map((ending) => join(path, `${certname}.${ending}`))
      .map((file) => ({ file, time: statSync(file, { throwIfNoEntry: false })?.mtimeMs }))
      .filter(({ time }) => time !== undefined)
      .sort((a, b) => Number(b.time) - Number(a.time));
    return newest && factsInDocument(certname, readDocument(newest.file));
  }
}
