import { expect, test } from 'vitest';
import { startEncapi } from '../support/encapi.ts';
import { describeWith } from '../support/programs.ts';

/** The status for the write token at an address that has used it, and that has sent many wrong tokens since. */
async function statusAfterFlood(ENCAPI_WRITE_TOKEN) {
  const encapi = await startEncapi({ ENCAPI_WRITE_TOKEN });
  const ask = async (token) => (await encapi.get('/api/v1/history', { token })).status;
  expect(await ask(ENCAPI_WRITE_TOKEN)).toBe(200);
  await Promise.all(Array.from({ length: 100 }, (_, index) => ask(`guess${index}`)));
  return ask(ENCAPI_WRITE_TOKEN);
}

describeWith(['postgres'], 'wrong tokens from an address that all clients share', () => {
  test('cannot go on guessing a short write token', async () => {
    expect(await statusAfterFlood('short')).toBe(429);
  });

  test('cannot lock out a long write token', async () => {
    expect(await statusAfterFlood('0123456789abcdef'.repeat(2))).toBe(200);
  });
});
