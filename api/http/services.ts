import type { Authenticator } from '../access/authenticator.ts';
import type { JobRunner } from '../jobs/job-runner.ts';
import type { Classifier, LookupSettings } from '../replica/classifier.ts';
import type { FactKeeper } from '../replica/fact-keeper.ts';
import type { Follower } from '../replica/follower.ts';
import type { Recorder } from '../replica/recorder.ts';
import type { Db } from '../store/tables.ts';
import type { Writer } from '../usecases/writer.ts';
import type { Metrics } from './metrics.ts';

/** What routes and console pages work with. */
export interface Services {
  settings: LookupSettings & { requireReadToken: boolean; cutoverDone: boolean };
  db: Db;
  follower: Follower;
  classifier: Classifier;
  recorder: Recorder;
  factKeeper: FactKeeper;
  writer: Writer;
  jobs: JobRunner;
  authenticator: Authenticator;
  metrics: Metrics;
}
