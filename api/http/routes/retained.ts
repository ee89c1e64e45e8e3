import { Strict } from '../../../core/schemas/parts.ts';
import { LostRecords } from '../../../core/schemas/retained.ts';
import { discardRetained, lostRecords } from '../../store/retained.ts';
import { writeOf } from '../callers.ts';
import { type App, routesTagged } from '../route-config.ts';
import type { Services } from '../services.ts';

const route = routesTagged('retained', { querystring: Strict({}) });

export function retainedRoutes(app: App, { db, writer }: Services): void {
  app.get('/api/v1/retained', route('read', 'List what the database has lost', LostRecords), async () => ({
    lost: await lostRecords(db),
  }));

  app.delete(
    '/api/v1/retained',
    route('full', 'Stop serving what the database has lost', LostRecords),
    async (_, reply) => ({
      lost: await writer.transaction(writeOf(reply), discardRetained),
    }),
  );
}
