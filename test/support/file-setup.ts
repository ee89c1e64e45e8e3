import { afterAll } from 'vitest';
import { endFile } from './lifetime.ts';

// Vitest runs this anew for each test file, while a worker loads the other modules only once.
afterAll(endFile);
