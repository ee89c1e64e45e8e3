import { EncapiError, Findings, formatFault, messageOf } from '../../core/faults.ts';
import { isJsonObject, type JsonObject } from '../../core/json.ts';
import { parseJsonUnrounded } from '../../core/numbers.ts';
import { checkParameters } from '../../core/rules.ts';
import { pathStep, withoutTrailingSlash } from '../../core/urls.ts';
import { getText } from './upstream.ts';

const TIMEOUT_MS = 5000;
/** As the Go encapi, which gives up at the tenth. */
const REDIRECTS = 9;

async function fetchParameters(url: string): Promise<JsonObject> {
  const { status, text } = await getText(url, AbortSignal.timeout(TIMEOUT_MS), REDIRECTS);
  if (status === 404) return {};
  if (status !== 200) throw new Error(`HTTP ${status}`);
  const body = parseJsonUnrounded(text);
  if (!isJsonObject(body)) throw new Error('the answer is not a JSON object');
  const params = isJsonObject(body.params) ? body.params : body;
  const findings = new Findings();
  checkParameters(params, [], findings);
  if (findings.errors[0]) throw new Error(formatFault(findings.errors[0]));
  return params;
}

/** The lowest layer of a node's parameters, from the distro resolver. */
export async function resolveDistro(baseUrl: string, certname: string): Promise<JsonObject> {
  try {
    return await fetchParameters(`${withoutTrailingSlash(baseUrl)}/${pathStep(certname)}`);
  } catch (error) {
    throw new EncapiError('resolver_failed', `distro resolver: ${messageOf(error)}`);
  }
}
