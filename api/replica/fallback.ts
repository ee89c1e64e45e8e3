import pLimit from 'p-limit';
import type { Classification } from '../../core/classify/classification.ts';
import { readForRelay, toClassification } from '../../core/classify/enc-answer.ts';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import { messageOf } from '../../core/errors/message.ts';
import { cobblerRoot, wirePath } from '../../core/text/urls.ts';
import { getText } from './upstream.ts';

const TIMEOUT_MS = 5000;
/** Cobbler answers a few dozen lookups a second, and a flood of made-up names must not take it down. */
const CONCURRENCY = 4;
const QUEUE_LENGTH = 100;

/** Cobbler, asked about nodes that encapi does not know yet. */
export class Fallback {
  private readonly root: string;
  private readonly limit = pLimit(CONCURRENCY);

  constructor(url: string) {
    this.root = cobblerRoot(url);
  }

  /** Nothing when Cobbler has no class for the host: an empty classification is never served. */
  async classify(certname: string): Promise<Classification | undefined> {
    try {
      if (this.limit.pendingCount >= QUEUE_LENGTH) throw new Error('too many lookups are waiting for it');
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      const { status, text } = await this.limit(() => getText(this.root + wirePath(certname), signal));
      // Cobbler never says 404 about a host. A 404 means a wrong URL, or a version without the endpoint.
      if (status !== 200) throw new Error(`HTTP ${status}`);
      const answer = readForRelay(text);
      return answer.classes.length > 0 ? toClassification(answer) : undefined;
    } catch (error) {
      throw new EncapiError('unavailable', `the node is not seeded, and the fallback failed: ${messageOf(error)}`);
    }
  }
}
