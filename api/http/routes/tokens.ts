import { Type } from 'typebox';
import { NewToken, TokenBody, TokenView } from '../../../core/schemas/access.ts';
import { NameParams } from '../../../core/schemas/records.ts';
import { listTokens } from '../../store/tokens.ts';
import { createToken, revokeToken } from '../../usecases/tokens.ts';
import { writeOf } from '../callers.ts';
import { type App, routesTagged } from '../route-config.ts';
import type { Services } from '../services.ts';

const route = routesTagged('tokens');

export function tokenRoutes(app: App, { db, writer }: Services): void {
  app.post('/api/v1/tokens', route('full', 'Create a named token', NewToken, { body: TokenBody }), ({ body }, reply) =>
    writer.transaction(writeOf(reply), (tx) => createToken(tx, body)),
  );

  app.get('/api/v1/tokens', route('full', 'List named tokens', Type.Array(TokenView)), () => listTokens(db));

  app.delete(
    '/api/v1/tokens/:name',
    route('full', 'Revoke a named token', TokenView, { params: NameParams }),
    ({ params }, reply) => writer.transaction(writeOf(reply), (tx) => revokeToken(tx, params.name)),
  );
}
