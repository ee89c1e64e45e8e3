import { EncapiError, refusal } from '../../core/errors/encapi-error.ts';
import { LIMITS } from '../../core/errors/limits.ts';
import { Problems } from '../../core/errors/problem.ts';
import { dottedKey, type Secret, secretsAt } from '../../core/redaction/key-values.ts';
import { redactedReport } from '../../core/redaction/redacted-report.ts';
import { Redactor } from '../../core/redaction/redactor.ts';
import type { Redaction, RedactionBody } from '../../core/schemas/history.ts';
import { quote } from '../../core/text/display.ts';
import { storableTextProblem } from '../../core/validate/values.ts';
import { hasEncryptedPart, isEncrypted } from '../../core/values/clear-secrets.ts';
import { sameValue } from '../../core/values/compare.ts';
import type { Json, JsonObject } from '../../core/values/json.ts';
import { recordChange } from '../store/history.ts';
import {
  changeOwnMessage,
  historyHolding,
  historyOf,
  type Quoting,
  quotesIn,
  recordsHolding,
  rewriteHistory,
  rewriteQuote,
  withHistoryWritable,
} from '../store/redactions.ts';
import { hasLostRecords } from '../store/retained.ts';
import type { Db } from '../store/tables.ts';
import { changesetOf } from '../store/transactions.ts';

const STILL_SERVED = 'still has this value; remove or encrypt it there, apply that, and then redact';

const LEFT_IN_EXACT =
  'still has this value, which Puppet does not get since an edit in psql; remove it from that column in psql, and then redact';

type SetSecret = Secret & { changeset: number };

/** The values that the key has now, and those that it had earlier and has no more. Without a changeset, the clear ones. */
async function valuesOfKey(
  tx: Db,
  { kind, name, key, changeset: only }: RedactionBody,
): Promise<{ current: Secret[]; earlier: SetSecret[] }> {
  const seen = new Map<string, SetSecret>();
  let latest: JsonObject | null | undefined;
  for await (const page of historyOf(tx, kind, name)) {
    for (const { changeset, before, after } of page) {
      const rows = only ? [changeset === only ? after : null] : [before, after];
      for (const secret of rows.flatMap((row) => secretsAt(row, key))) {
        const identity = JSON.stringify([secret.name, secret.text]);
        if (!seen.has(identity) && (only || !isEncrypted(secret.text))) seen.set(identity, { ...secret, changeset });
      }
      latest = after;
    }
  }
  if (latest === undefined) {
    const message = `${kind} ${quote(name)} is not in the history; check its spelling and letter case`;
    throw new EncapiError('not_found', message);
  }
  const current = secretsAt(latest, key);
  const earlier = [...seen.values()].filter(({ text }) => !current.some((kept) => kept.text === text));
  if (seen.size > 0 && earlier.length === 0) {
    throw refusal('conflict', [{ path: [kind, name, ...key.split('.')], message: STILL_SERVED }]);
  }
  return { current, earlier };
}

/** The history of a record must end in the record as it is, and blanking a served value would hide nothing. */
async function refuseIfServed(tx: Db, redactor: Redactor, secrets: SetSecret[]): Promise<void> {
  const problems = new Problems(LIMITS.listedProblems);
  const whichOf = (row: JsonObject): string => {
    const held = secrets.find((secret) => new Redactor([secret]).editsOf(row).length > 0);
    return `. It is the one set by changeset ${held?.changeset}; to redact only another, name the changeset that set that`;
  };
  for await (const page of recordsHolding(tx, redactor.needles)) {
    for (const { kind, row } of page) {
      const edits = redactor.editsOf(row);
      for (const { path } of edits) {
        const isLeftOver = edits.length === 1 && path[0] === 'exact';
        const which = redactor.size > 1 && problems.errorCount === 0 ? whichOf(row) : '';
        problems.error(
          [kind, String(row.certname ?? row.name), ...path],
          (isLeftOver ? LEFT_IN_EXACT : STILL_SERVED) + which,
        );
      }
    }
  }
  if (problems.errorCount > 0) throw refusal('conflict', problems.errors, problems.errorCount);
}

async function blankHistory(
  tx: Db,
  redactor: Redactor,
  preview: boolean,
): Promise<Pick<Redaction, 'changes' | 'places'>> {
  const places = new Map<string, Redaction['places'][number]>();
  let changes = 0;
  for await (const page of historyHolding(tx, redactor.needles)) {
    const edits = page.flatMap(({ id, kind, name, ...sides }) =>
      (['before', 'after'] as const).flatMap((side) =>
        redactor
          .editsOf(sides[side])
          .map((edit) => ({ ...edit, id, side, place: { kind, name, field: edit.path.join('.') } })),
      ),
    );
    changes += new Set(edits.map(({ id }) => id)).size;
    for (const { place } of edits) {
      if (place.field !== 'exact' && places.size < LIMITS.listedProblems) places.set(JSON.stringify(place), place);
    }
    if (!preview) await rewriteHistory(tx, edits);
  }
  return { changes, places: [...places.values()] };
}

async function blankQuotes(tx: Db, where: Quoting, blank: (content: Json) => Json, preview: boolean): Promise<number> {
  let count = 0;
  for await (const page of quotesIn(tx, where)) {
    for (const { key, content } of page) {
      const blanked = blank(content);
      if (sameValue(blanked, content)) continue;
      count++;
      if (!preview) await rewriteQuote(tx, where, { key, content: blanked });
    }
  }
  return count;
}

/** Blanks the earlier values of a key wherever they stand, and records that it did. */
export async function redact(tx: Db, body: RedactionBody, { preview }: { preview: boolean }): Promise<Redaction> {
  const { kind, name } = body;
  const key = dottedKey(body.key);
  const problem = storableTextProblem(name + key);
  if (problem) throw new EncapiError('bad_request', problem);
  if (await hasLostRecords(tx))
    throw new EncapiError(
      'conflict',
      'what the database has lost may still have the value; first apply the stacks that `encapi retained list` names',
    );
  const { current, earlier } = await valuesOfKey(tx, { ...body, key });
  const redactor = new Redactor(earlier);
  await refuseIfServed(tx, redactor, earlier);

  const [parameter = ''] = key.replace(/^(?:params|classes\.[^.]+)\./, '').split('.');
  const shown = kind === 'node' ? { host: name, parameter } : undefined;
  const inLines = (text: Json): string => redactor.inLines(String(text));
  const blankAll = async (): Promise<Redaction> => ({
    values: redactor.size,
    keys: earlier.slice(0, LIMITS.listedProblems).map(({ key, changeset }) => ({ key, changeset })),
    ...(await blankHistory(tx, redactor, preview)),
    messages: await blankQuotes(tx, 'messages', inLines, preview),
    marks: await blankQuotes(tx, 'marks', inLines, preview),
    gate_results: await blankQuotes(tx, 'gate_results', (report) => redactedReport(report, redactor, shown), preview),
    keeps_current: current.some(({ text }) => !hasEncryptedPart(text)),
  });
  const redaction = await (preview ? blankAll() : withHistoryWritable(tx, blankAll));
  if (redaction.changes + redaction.gate_results === 0) {
    throw new EncapiError(
      'not_found',
      `the history of ${kind} ${quote(name)} has no clear value under that key. ` +
        'If it came from a role or group, name that one. If it is in a hash, name its own key, as in db.pin',
    );
  }
  if (preview) return redaction;
  const { keys: _keys, places: _places, keeps_current: _kept, ...counts } = redaction;
  await changeOwnMessage(tx, inLines);
  await recordChange(tx, { kind: 'redaction', name, action: 'create', after: { record: kind, key, ...counts } });
  return { ...redaction, changeset: await changesetOf(tx) };
}
