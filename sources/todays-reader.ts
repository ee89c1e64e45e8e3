import { type EncResult, outcomeOf, outcomeOfValue, readAsForeign } from '../core/classify/enc-answer.ts';
import { messageOf } from '../core/errors/message.ts';
import { counted } from '../core/text/display.ts';
import type { Variables } from '../io/variables.ts';
import { RubyLoader } from './ruby-loader.ts';

/**
 * Reads today's answers for the gate, with Ruby where there is one. An import uses encapi's reader, so with that reader
 * on both sides the gate could not find a mistake of it. Ruby starts at the first answer, and runs until `close`.
 */
export class TodaysReader {
  private loader: RubyLoader | undefined;
  private psychVersion: string | undefined;
  private whyNoRuby: string | undefined;
  /** How many answers only Ruby could read. */
  private unusual = 0;

  constructor(private readonly env: Variables) {}

  /** What Puppet makes of the document. Rejects if Ruby has started and then fails. */
  async read(document: string): Promise<EncResult> {
    const own = outcomeOf(document);
    const loaded = await (await this.ruby())?.load(document);
    if (!loaded) return own;
    const outcome = loaded.kind === 'value' ? outcomeOfValue(loaded.value, document) : loaded;
    if (own.kind === 'answer') return outcome;
    // Unlike Ruby's message, encapi's names the parameter and the remedy.
    if (outcome.kind === 'failure') return own;
    // The Ruby here cannot say what the compilers make of a value on which the versions of Ruby differ.
    if (readAsForeign(document)) return own;
    this.unusual++;
    return outcome;
  }

  assumptions(): string[] {
    if (this.whyNoRuby) {
      const remedy = 'install Ruby, or name it in ENCAPI_PUPPET_RUBY';
      return [`Puppet reads today's answers as encapi's own YAML reader does (${this.whyNoRuby}; ${remedy})`];
    }
    if (this.unusual === 0) return [];
    const hosts = counted(this.unusual, 'host has', 'hosts have');
    return [
      `the compilers read YAML as the Ruby here does (Psych ${this.psychVersion}), since ${hosts} an unusual spelling`,
    ];
  }

  close(): void {
    this.loader?.stop();
  }

  private async ruby(): Promise<RubyLoader | undefined> {
    this.loader ??= new RubyLoader(this.env);
    try {
      this.psychVersion = await this.loader.started;
      return this.loader;
    } catch (error) {
      this.whyNoRuby = messageOf(error);
      return undefined;
    }
  }
}
