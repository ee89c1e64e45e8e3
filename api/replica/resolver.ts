import { createHash } from 'node:crypto';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import { LIMITS } from '../../core/errors/limits.ts';
import { messageOf } from '../../core/errors/message.ts';
import { formatProblem, Problems } from '../../core/errors/problem.ts';
import { pathStep, withoutCredentials, withoutTrailingSlash } from '../../core/text/urls.ts';
import { checkValue, parameterProblem } from '../../core/validate/values.ts';
import { isJsonObject, type JsonObject } from '../../core/values/json.ts';
import { parseJsonUnrounded } from '../../core/values/numbers.ts';
import { httpClient } from '../../io/http.ts';
import { canBeResolvers404 } from './resolver-404.ts';

const TIMEOUT_MS = 5000;
/** As the Go encapi, which gives up at the tenth. */
const REDIRECTS = 9;

/** It leaves out the body, because a caller without a token reads it and a proxy's page may show the URL. */
const FOREIGN_404 =
  "HTTP 404 with a web page or a server's stock text; check ENCAPI_DISTRO_API_URL and any proxy on the way. " +
  'For a node without parameters, the resolver must answer 404 with an empty body or JSON, or 200 with {}';

const http = httpClient({ maxBytes: LIMITS.bodyBytes, redirects: REDIRECTS });

async function fetchParameters(baseUrl: string, certname: string): Promise<JsonObject> {
  const url = `${withoutTrailingSlash(baseUrl)}/${pathStep(certname)}`;
  const { status, text: readText } = await http(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  const text = await readText();
  if (status === 404 && canBeResolvers404(text, certname)) return {};
  if (status !== 200) throw new Error(status === 404 ? FOREIGN_404 : `HTTP ${status}`);
  const body = parseJsonUnrounded(text);
  if (!isJsonObject(body)) throw new Error('the answer is not a JSON object');
  const params = isJsonObject(body.params) ? body.params : body;
  const problems = new Problems();
  for (const [name, value] of Object.entries(params)) {
    problems.error([name], parameterProblem(name, value));
    checkValue(value, [name], problems);
  }
  if (problems.errors[0]) throw new Error(formatProblem(problems.errors[0]));
  return params;
}

/** The lowest layer of a node's parameters, from the distro resolver. */
export async function resolveDistro(baseUrl: string, certname: string): Promise<JsonObject> {
  try {
    return await fetchParameters(baseUrl, certname);
  } catch (error) {
    throw new EncapiError('resolver_failed', `distro resolver: ${messageOf(error)}`);
  }
}

/** Tells one resolver from another without showing its URL. */
export function resolverDigest(baseUrl: string | undefined): string | undefined {
  return (
    baseUrl &&
    createHash('sha256')
      .update(withoutTrailingSlash(withoutCredentials(baseUrl)))
      .digest('hex')
  );
}
