import type { FastifyBaseLogger } from 'fastify';
import { Authenticator } from './access/authenticator.ts';
import { Metrics } from './http/metrics.ts';
import type { Services } from './http/services.ts';
import { JobRunner } from './jobs/job-runner.ts';
import { Classifier } from './replica/classifier.ts';
import { FactKeeper } from './replica/fact-keeper.ts';
import { Follower } from './replica/follower.ts';
import { Recorder } from './replica/recorder.ts';
import { Snapshot } from './replica/snapshot.ts';
import type { Settings } from './settings.ts';
import { connect } from './store/connection.ts';
import { WRITER_SILENCE_MS } from './store/transactions.ts';
import { Writer } from './usecases/writer.ts';

/** All the parts of a running replica. */
export interface ServerServices extends Services {
  settings: Settings;
  snapshot: Snapshot;
}

/** Connects to nothing yet. */
export function createServices(settings: Settings, log: FastifyBaseLogger): ServerServices {
  const db = connect(settings.databaseUrl, { size: 8, silenceMs: WRITER_SILENCE_MS });
  const follower = new Follower(settings.databaseUrl, log);
  const factKeeper = new FactKeeper(db, follower);
  const recorder = new Recorder(db, factKeeper);
  const snapshot = new Snapshot(settings, db, follower);
  return {
    settings,
    db,
    follower,
    recorder,
    factKeeper,
    classifier: new Classifier(db, follower, recorder, settings),
    writer: new Writer(db, follower, factKeeper),
    jobs: new JobRunner(settings.databaseUrl),
    snapshot,
    authenticator: new Authenticator(settings, follower, log),
    metrics: new Metrics(follower, db, snapshot),
  };
}
