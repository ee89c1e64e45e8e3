import type { FastifyReply, FastifyRequest } from 'fastify';
import { readsAll } from '../access/permissions.ts';
import type { ChangeJob, JobRunner, ReadJob } from '../jobs/job-runner.ts';
import type { JobInput, JobResult } from '../jobs/jobs.ts';
import type { Spool } from '../jobs/spool.ts';
import type { Reader } from '../usecases/reader.ts';
import { callerKey, writeOf } from './callers.ts';
import { sendSpool } from './large-bodies.ts';
import type { Services } from './services.ts';

export type Mode = 'plan' | 'apply';

/** The job is told whether the caller may see secrets and the history. */
export function runRead<Name extends ReadJob>(
  request: FastifyRequest,
  jobs: JobRunner,
  name: Name,
  input: Omit<JobInput<Name>, keyof Reader>,
): Promise<JobResult<Name>> {
  return jobs.read(callerKey(request), name, { ...input, readsAll: readsAll(request.caller) } as JobInput<Name>);
}

/** Replies with the JSON that a job reads. */
export async function sendRead<Name extends ReadJob>(
  reply: FastifyReply,
  jobs: JobRunner,
  name: Name,
  input: Omit<JobInput<Name>, keyof Reader>,
): Promise<void> {
  await sendSpool(reply, (await runRead(reply.request, jobs, name, input)) as Spool);
}

/** Runs a job for a request. As a plan it writes nothing. `describe` may replace the message for the history. */
export async function runChange<Name extends ChangeJob>(
  reply: FastifyReply,
  { jobs, recorder, writer }: Services,
  mode: Mode,
  name: Name,
  input: JobInput<Name>,
  describe?: (given?: string) => string,
): Promise<JobResult<Name>> {
  const caller = callerKey(reply.request);
  await recorder.flushUnlisted();
  if (mode === 'plan') return jobs.plan(caller, name, input);
  const write = writeOf(reply, describe);
  return writer.write(() => jobs.write(caller, name, input, write));
}
