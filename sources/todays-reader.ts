import { outcomeOf, outcomeOfValue, readAsForeign } from '../core/classify/enc-answer.ts';
import { messageOf } from '../core/errors/message.ts';
import type { Variables } from '../io/variables.ts';
import { RubyLoader } from './ruby-loader.ts';
import type { Today } from './source.ts';

/**
 * Reads today's answers for the gate, with Ruby where there is one. An import uses encapi's reader, so with that reader
 * on both sides the gate could not find a mistake of it. Ruby starts at the first answer, and runs until `close`.
 */
export class TodaysReader {
  private loader: RubyLoader | undefined;
  private psychVersion: string | undefined;
  private whyNoRuby: string | undefined;

  constructor(private readonly env: Variables) {}

  /** What Puppet makes of the document. Rejects if Ruby has started and then fails. */
  async read(document: string): Promise<Today> {
    const own = outcomeOf(document);
    const loaded = await (await this.ruby())?.load(document);
    if (!loaded) return own;
    const outcome = loaded.kind === 'value' ? outcomeOfValue(loaded.value, document) : loaded;
    if (own.kind === 'answer') return outcome;
    // Unlike Ruby's message, encapi's names the parameter and the remedy.
    if (outcome.kind === 'failure') return own;
    // The Ruby here cannot say what the compilers make of a value on which the versions of Ruby differ.
    if (readAsForeign(document)) return own;
    return {
      ...outcome,
      doubts: [{ reason: 'unusualSpelling', detail: `it was read with Psych ${this.psychVersion}` }],
    };
  }

  notes(): string[] {
    return this.whyNoRuby
      ? [`today's answers were read without Ruby (${this.whyNoRuby}); ENCAPI_PUPPET_RUBY can name one`]
      : [];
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
