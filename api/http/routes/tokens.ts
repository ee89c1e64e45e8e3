import { Type } from 'typebox';
import { NewToken, TokenBody, TokenView } from '../../../core/schemas/access.ts';
import { NameParams } from '../../../core/schemas/records.ts';
import { listTokens, revokeToken } from '../../store/tokens.ts';
import { createToken } from '../../usecases/tokens.ts';
import { writeOf } from '../callers.ts';
import type { App } from '../route-config.ts';
import type { Services } from '../services.ts';

const tags = ['tokens'];
const config = { access: 'full' } as const;

export function tokenRoutes(app: App, { db, writer }: Services): void {
  app.post(
    '/api/v1/tokens',
    { config, schema: { tags, summary: 'Create a named token', body: TokenBody, response: { 200: NewToken } } },
    (request, reply) => writer.transaction(writeOf(reply), (tx) => createToken(tx, request.body)),
  );

  app.get(
    '/api/v1/tokens',
    { config, schema: { tags, summary: 'List named tokens', response: { 200: Type.Array(TokenView) } } },
    () => listTokens(db),
  );

  app.delete(
    '/api/v1/tokens/:name',
    { config, schema: { tags, summary: 'Revoke a named token', params: NameParams, response: { 200: TokenView } } },
    (request, reply) => writer.transaction(writeOf(reply), (tx) => revokeToken(tx, request.params.name)),
  );
}
