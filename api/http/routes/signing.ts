import { Type } from 'typebox';
import { EncapiError, refusal } from '../../../core/errors/encapi-error.ts';
import { EnrollBody, Enrollment } from '../../../core/schemas/access.ts';
import { CertnameParams } from '../../../core/schemas/records.ts';
import { quote } from '../../../core/text/display.ts';
import { certnameProblem } from '../../../core/validate/names.ts';
import { RateLimit } from '../../access/rate-limit.ts';
import { decideSigning, enroll, refusalReason } from '../../usecases/signing.ts';
import { writeOf } from '../callers.ts';
import { type App, routesTagged, textReply } from '../route-config.ts';
import type { Services } from '../services.ts';

const route = routesTagged('signing', { params: CertnameParams });
const CSR_BYTES = 32 * 1024;
const RECORDED_REFUSALS_A_MINUTE = 60;

export function signingRoutes(app: App, { db, writer }: Services): void {
  app.post(
    '/api/v1/nodes/:certname/enrollment',
    route('node', 'Issue a one-time secret for signing', Enrollment, { body: EnrollBody }),
    (request, reply) =>
      writer.transaction(writeOf(reply), (tx) =>
        enroll(tx, request.params.certname, request.body.ttl ?? '30m', request.caller),
      ),
  );

  const refusals = new RateLimit(RECORDED_REFUSALS_A_MINUTE);
  app.post(
    '/api/v1/nodes/:certname/autosign',
    // The secret in the CSR is the credential.
    route('lookup', 'Decide whether a CSR may be signed', textReply('Sign it'), {
      description: 'Answers `sign <certname>` and uses up the secret, or 403 with the reason.',
      consumes: ['text/plain'],
      body: Type.String({ description: 'The CSR, as PEM' }),
      rawBody: true,
      bodyLimit: CSR_BYTES,
    }),
    async (request, reply) => {
      const { certname } = request.params;
      const problem = certnameProblem(certname);
      if (problem) throw refusal('invalid', [{ path: ['certname'], message: problem }]);
      // Few servers ever see a CSR, and the ASN.1 library is large.
      const { readSigningRequest } = await import('../../signing/csr.ts');
      const csr = await readSigningRequest(String(request.body));
      // A flood of bad requests must neither fill the history nor hold up a good one from the same CA.
      let counted = false;
      const countRefusal = (): void => {
        counted ||= refusals.take(request.ip);
        if (counted) return;
        throw new EncapiError('rate_limited', 'too many refused requests; this one is refused too, and not recorded');
      };
      if (await refusalReason(db, certname, csr)) countRefusal();
      const refused = await writer.transaction(writeOf(reply), async (tx) => {
        const reason = await decideSigning(tx, certname, csr, request.caller);
        // Another request may have used the secret since the check above.
        if (reason) countRefusal();
        return reason;
      });
      if (refused) {
        const asked = csr && [...csr.commonNames, ...csr.extraRequests].filter((name) => name !== certname);
        throw new EncapiError('forbidden', asked?.length ? `${refused}: ${quote(asked.join(', '))}` : refused);
      }
      return reply.type('text/plain').send(`sign ${certname}\n`);
    },
  );
}
