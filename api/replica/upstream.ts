import { Agent, request } from 'undici';
import { LIMITS } from '../../core/errors/limits.ts';

const dispatcher = new Agent({ maxResponseSize: LIMITS.bodyBytes });

/** A GET with one deadline for redirects, headers and body together. */
export async function getText(
  url: string,
  signal: AbortSignal,
  maxRedirections = 0,
): Promise<{ status: number; text: string }> {
  const response = await request(url, { dispatcher, signal, maxRedirections });
  return { status: response.statusCode, text: await response.body.text() };
}
