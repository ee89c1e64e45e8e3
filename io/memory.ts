import { getHeapStatistics } from 'node:v8';
import { LIMITS } from '../core/errors/limits.ts';

const HEAP_BYTES_PER_VALUE = 200;

/** Running out of heap would end the whole process, so a smaller heap lowers the limit. */
export function mostValuesInStack(): number {
  return Math.min(LIMITS.stackValues, Math.floor(getHeapStatistics().heap_size_limit / HEAP_BYTES_PER_VALUE));
}
