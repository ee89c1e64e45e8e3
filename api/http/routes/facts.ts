import { Type } from 'typebox';
import { factPathsOf } from '../../../core/classify/sent-facts.ts';
import { FactPaths, FactsImport, HostFactsView, ImportedFacts } from '../../../core/schemas/facts.ts';
import { importedFacts } from '../../../core/validate/facts.ts';
import { sendRead } from '../job-replies.ts';
import { type App, routesTagged } from '../route-config.ts';
import type { Services } from '../services.ts';

const route = routesTagged('facts');

export function factRoutes(app: App, { follower, factKeeper, jobs }: Services): void {
  app.get(
    '/api/v1/fact-paths',
    route('facts', 'List the paths that rules read, each with its steps', FactPaths, { quiet: true, inMemory: true }),
    async () => factPathsOf(follower.records.sentFields),
  );

  app.get(
    '/api/v1/facts',
    route('history', 'List the last known facts of all hosts', Type.Array(HostFactsView)),
    (_, reply) => sendRead(reply, jobs, 'listFacts', {}),
  );

  app.post(
    '/api/v1/facts',
    route('facts', 'Import facts', ImportedFacts, {
      description: 'A value replaces only one that was seen earlier. One that no rule reads is kept for a day.',
      body: FactsImport,
    }),
    async ({ body }) => {
      const stored = await factKeeper.store(importedFacts(body.hosts, Date.now()), true);
      await follower.sync();
      return { hosts: stored.length };
    },
  );
}
