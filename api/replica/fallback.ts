import pLimit from 'p-limit';
import type { Classification } from '../../core/classify/classification.ts';
import { toClassification } from '../../core/classify/enc-answer.ts';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import { LIMITS } from '../../core/errors/limits.ts';
import { messageOf } from '../../core/errors/message.ts';
import { withoutCredentials } from '../../core/text/urls.ts';
import { openSource } from '../../sources/open.ts';
import { FALLBACK_SOURCE, SOURCE_CONCURRENCY } from '../../sources/registry.ts';
import { RemoteError } from '../../sources/remote.ts';
import type { ServerSettings, Source } from '../../sources/source.ts';

const TIMEOUT_MS = 5000;
/** With the limit on concurrency, this keeps a flood of made-up names from taking the source down. */
const QUEUE_LENGTH = 100;

/** The old classifier, asked about nodes that encapi does not know yet. */
export class Fallback {
  private readonly server: ServerSettings;
  private source: Promise<Source> | undefined;
  private readonly limit = pLimit(SOURCE_CONCURRENCY);

  constructor(url: string) {
    this.server = { url: withoutCredentials(url), retries: 0, maxBytes: LIMITS.bodyBytes };
  }

  /** Nothing when the source has no class for the host: an empty classification is never served. */
  async classify(certname: string): Promise<Classification | undefined> {
    try {
      this.source ??= openSource(FALLBACK_SOURCE, { server: this.server });
      const source = await this.source;
      if (this.limit.pendingCount >= QUEUE_LENGTH) throw new Error('too many lookups are waiting for it');
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      const answer = await this.limit(() => source.classify?.(certname, 'answer', signal));
      return answer?.classes.length ? toClassification(answer) : undefined;
    } catch (error) {
      const reason = error instanceof RemoteError ? error.reason : messageOf(error);
      throw new EncapiError('unavailable', `the node is not seeded, and the fallback failed: ${reason}`);
    }
  }
}
