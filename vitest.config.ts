import { defineConfig } from 'vitest/config';

// The tests under on-request/ need a package registry or a JVM, so each is asked for by name.
const asked = process.env.ON_REQUEST;
const UNIT_TESTS = 'test/unit/*.test.ts';

export default defineConfig(({ mode }) => ({
  test:
    mode === 'unit'
      ? { include: [UNIT_TESTS], testTimeout: 60_000 }
      : {
          include: [asked ? `test/on-request/${asked}.test.ts` : 'test/*/*.test.ts'],
          exclude: asked ? [] : ['test/on-request/**'],
          globalSetup: 'test/support/global-setup.ts',
          // Most tests start real programs. These limits only catch one that hangs.
          testTimeout: asked ? 900_000 : 240_000,
          hookTimeout: 240_000,
          maxWorkers: 2,
          expect: { poll: { timeout: 30_000, interval: 50 } },
        },
}));
