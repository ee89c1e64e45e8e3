#!/usr/bin/env node
import { CommanderError } from 'commander';
import { failureText } from '../client/api-error.ts';
import { buildProgram } from './program.ts';

const FAILED = 1;
const WRONG_USAGE = 2;

// A reader such as `head` may leave early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

try {
  await buildProgram().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : WRONG_USAGE;
  } else {
    console.error(`encapi: ${failureText(error)}`);
    process.exitCode = FAILED;
  }
}
