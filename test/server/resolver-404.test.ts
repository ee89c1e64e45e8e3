import { describe, expect, test } from 'vitest';
import { resolveDistro } from '../../api/replica/resolver.ts';
import { EncapiClient } from '../../client/index.ts';
import { node, startEncapi } from '../support/encapi.ts';
import { describeWith } from '../support/programs.ts';
import { serveNotFound } from '../support/stand-ins.ts';

const CERTNAME = 'rack-404.example.net';

describe('a 404 at the URL of the distro resolver', () => {
  test.each([
    '',
    '\n',
    '{"error": "no such host", "status": 404}',
    '{"detail": "<unknown>"}',
    'null',
    'Not Found',
    'no such host\n',
    `no distro for ${CERTNAME}.`,
    'no distro for RACK-404',
  ])('means no parameters with the body %j', async (body) => {
    expect(await resolveDistro(await serveNotFound(body), CERTNAME)).toEqual({});
  });

  test.each([
    '<html><head><title>404 Not Found</title></head></html>',
    '\uFEFF<!DOCTYPE html>\n<p>Nothing is here',
    '<?xml version="1.0"?><Error><Code>NoSuchKey</Code></Error>',
    'Sorry.<br>Nothing is here',
    '404 page not found\n',
    'default backend - 404',
    'error-404',
    `Error 404: /${CERTNAME}`,
    '404',
    '\x1f\x08\x00',
  ])('is a failure with the body %j', async (body) => {
    await expect(resolveDistro(await serveNotFound(body), CERTNAME)).rejects.toMatchObject({ code: 'resolver_failed' });
  });
});

describeWith(['postgres'], "a proxy's 404 in front of the distro resolver", () => {
  test('fails the lookup with what the resolver must answer', async () => {
    const encapi = await startEncapi({ ENCAPI_DISTRO_API_URL: await serveNotFound('<h1>Not Found</h1>') });
    await encapi.seed([node(CERTNAME)]);
    expect(await encapi.lookUp(CERTNAME)).toMatchObject({
      status: 502,
      json: { error: expect.stringContaining('must answer 404 with an empty body or JSON') },
    });
  });
});

describe("a gateway's 404 in front of encapi", () => {
  test('is no missing record for the client, even with the code not_found', async () => {
    const client = new EncapiClient({ url: await serveNotFound('{"error":"no route","code":"not_found"}') });
    await expect(client.classify(CERTNAME)).rejects.toThrow('no answer from encapi');
  });
});
