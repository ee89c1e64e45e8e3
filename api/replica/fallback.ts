import pLimit from 'p-limit';
import type { EncForm } from '../../core/classify/enc-document.ts';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import { LIMITS } from '../../core/errors/limits.ts';
import { messageOf } from '../../core/errors/message.ts';
import { withoutCredentials } from '../../core/text/urls.ts';
import { openSource } from '../../sources/open.ts';
import { FALLBACK_SOURCE, SOURCE_CONCURRENCY } from '../../sources/registry.ts';
import { RemoteError } from '../../sources/remote.ts';
import type { CobblerScript, PassedOn, ServerSettings, Source } from '../../sources/source.ts';

const TIMEOUT_MS = 5000;
/** With the limit on concurrency, this keeps a flood of made-up names from taking the source down. */
const QUEUE_LENGTH = 100;

/** The old classifier, asked about nodes that encapi does not know yet. */
export class Fallback {
  private readonly settings: { server: ServerSettings; cobblerScript: CobblerScript };
  private source: Promise<Source> | undefined;
  private readonly limit = pLimit(SOURCE_CONCURRENCY);

  constructor(url: string, cobblerScript: CobblerScript) {
    const server = { url: withoutCredentials(url), retries: 0, maxBytes: LIMITS.bodyBytes };
    this.settings = { server, cobblerScript };
  }

  /** An answer without classes is passed on too: with it the host compiles today, from `site.pp` and Hiera. */
  async classify(certname: string, form: EncForm): Promise<PassedOn | undefined> {
    try {
      this.source ??= openSource(FALLBACK_SOURCE, this.settings);
      const { classifier } = await this.source;
      if (this.limit.pendingCount >= QUEUE_LENGTH) throw new Error('too many lookups are waiting for it');
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      return await this.limit(() => classifier?.passOn?.(certname, form, signal));
    } catch (error) {
      const reason = error instanceof RemoteError ? error.reason : messageOf(error);
      throw new EncapiError('unavailable', `the node is not seeded, and the fallback failed: ${reason}`);
    }
  }
}
