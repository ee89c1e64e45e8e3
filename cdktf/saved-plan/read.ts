import { execFile } from 'node:child_process';
import { createReadStream, existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { unzipSync } from 'fflate';
import { messageOf } from '../../core/errors/message.ts';
import { printable } from '../../core/text/display.ts';
import { readInput } from '../../io/text-file.ts';
import type { PlannedDeletion } from '../../provider/state.ts';
import type { PlanJson } from './stacks.ts';

// Reads a plan that tofu has saved. Its own format is private, so tofu is asked to print it as JSON.

const ZIP_SIGNATURE = 'PK\x03\x04';
const MOST_JSON_BYTES = 500 * 1024 * 1024;
const SHOW_MS = 600_000;

async function isPlanFile(path: string): Promise<boolean> {
  return existsSync(path) && (await buffer(createReadStream(path, { end: 3 }))).toString('latin1') === ZIP_SIGNATURE;
}

async function shownAsJson(path: string): Promise<string> {
  // tofu needs the providers of the folder in which the plan was made.
  const cwd = existsSync(join(dirname(path), '.terraform')) ? dirname(path) : undefined;
  const program = process.env.TERRAFORM_BINARY_NAME || 'tofu';
  try {
    const options = { cwd, maxBuffer: MOST_JSON_BYTES, timeout: SHOW_MS };
    return (await promisify(execFile)(program, ['show', '-json', '-no-color', resolve(path)], options)).stdout;
  } catch (error) {
    const advice = 'run this where the plan was made, set TERRAFORM_BINARY_NAME, or give the output of show -json';
    throw new Error(`${path}: ${program} cannot show it; ${advice}\n${messageOf(error)}`);
  }
}

/** The provider keeps the effect of a deletion in its private data, which tofu saves as it is, and does not print. */
async function deletionsIn(path: string): Promise<PlannedDeletion[]> {
  const { tfplan = new Uint8Array() } = unzipSync(await readFile(path), { filter: ({ name }) => name === 'tfplan' });
  const found = Buffer.from(tfplan)
    .toString()
    .matchAll(/\{"deletion":(\{"changed":.*?,"resource":"[^"]*"\}),/g);
  return Array.from(found, ([, text = '']) => JSON.parse(text));
}

const ADVICE = 'give the file of tofu plan -out=FILE, or the output of tofu show -json FILE';

function parsed(name: string, text: string): Partial<PlanJson> | null {
  try {
    return JSON.parse(text);
  } catch (error) {
    // The parser quotes the text around the place, which may be a secret.
    throw new Error(
      `${name}: this is not JSON (${printable(messageOf(error).replace(/, (?:\.\.\.)?".*/s, ''))}); ${ADVICE}`,
    );
  }
}

/** `path` names the plan itself or its JSON, or is `-` for JSON on stdin. */
export async function readSavedPlan(path: string): Promise<PlanJson> {
  const isSaved = await isPlanFile(path);
  const { name, text } = isSaved ? { name: path, text: await shownAsJson(path) } : await readInput(path);
  const plan = parsed(name, text);
  if (plan?.planned_values) return { ...(plan as PlanJson), deletions: isSaved ? await deletionsIn(path) : [] };
  throw new Error(`${name}: this JSON is not a plan; ${ADVICE}`);
}
