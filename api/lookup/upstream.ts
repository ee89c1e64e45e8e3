import { Agent, request } from 'undici';
import { LIMITS } from '../../core/limits.ts';

const dispatcher = new Agent({ maxResponseSize: LIMITS.bodyBytes });

/** A GET with one deadline for headers and body together. */
export async function getText(url: string, signal: AbortSignal): Promise<{ status: number; text: string }> {
  const response = await request(url, { dispatcher, signal });
  return { status: response.statusCode, text: await response.body.text() };
}
