import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

// The tests under on-request/ need a package registry or a JVM, so each is asked for by name.
const asked = process.env.ON_REQUEST;
const UNIT_TESTS = 'test/unit/*.test.ts';

/** The folders with the longest files. They start first, so that no core is idle while the last file ends. */
const SLOW_FOLDERS = /\/test\/(?:tofu|gate|manual|database|inventory)\//;

class SlowFoldersFirst extends BaseSequencer {
  async sort(files) {
    const isSlow = ({ moduleId }) => Number(SLOW_FOLDERS.test(moduleId));
    return (await super.sort(files)).sort((one, other) => isSlow(other) - isSlow(one));
  }
}

/** The tests start thousands of programs that end within a second or two. These settings make that cheaper. */
const QUICK_STARTS = {
  // Go and Ruby collect garbage less often.
  GOGC: '400',
  GOMAXPROCS: '1',
  RUBY_GC_HEAP_INIT_SLOTS: '600000',
  RUBY_GC_MALLOC_LIMIT: '64000000',
  RUBY_GC_MALLOC_LIMIT_MAX: '64000000',
  RUBY_GC_OLDMALLOC_LIMIT: '64000000',
  RUBYOPT: `-r${import.meta.dirname}/test/support/quick-start.rb`,
  // Node parses these certificates at every start, and loopback needs none of them.
  NODE_EXTRA_CA_CERTS: '',
};

export default defineConfig(({ mode }) => ({
  test:
    mode === 'unit'
      ? { include: [UNIT_TESTS], testTimeout: 60_000, isolate: false }
      : {
          include: [asked ? `test/on-request/${asked}.test.ts` : 'test/*/*.test.ts'],
          exclude: asked ? [] : ['test/on-request/**'],
          globalSetup: 'test/support/global-setup.ts',
          setupFiles: 'test/support/file-setup.ts',
          env: asked ? {} : QUICK_STARTS,
          // Most tests start real programs. These limits only catch one that hangs.
          testTimeout: asked ? 900_000 : 240_000,
          hookTimeout: asked ? 900_000 : 240_000,
          // A worker loads the server's modules once for all of its files, so a test must leave no global state changed.
          isolate: false,
          // Many tests wait for a timer of the server, so two cores have room for four.
          maxWorkers: 4,
          sequence: { sequencer: SlowFoldersFirst },
          expect: { poll: { timeout: 30_000, interval: 50 } },
        },
}));
