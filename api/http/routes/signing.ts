import { Type } from 'typebox';
import { EncapiError, refusal } from '../../../core/errors/encapi-error.ts';
import { EnrollBody, Enrollment } from '../../../core/schemas/access.ts';
import { CertnameParams } from '../../../core/schemas/records.ts';
import { quote } from '../../../core/text/display.ts';
import { certnameProblem } from '../../../core/validate/names.ts';
import { RateLimit } from '../../access/rate-limit.ts';
import { findRecord } from '../../store/records.ts';
import type { Db } from '../../store/tables.ts';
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
      writer.transaction(writeOf(reply), (tx) => enroll(tx, request.params.certname, request.body, request.caller)),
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
      const decide = async (tx: Db): Promise<string | undefined> => {
        const reason = await decideSigning(tx, certname, csr);
        // Another request may have used the secret since the first check.
        if (reason) countRefusal();
        return reason;
      };
      const foreseen = await refusalReason(db, certname, csr);
      // A name that is no node's is the caller's own text, so it is recorded only for a caller that is known.
      const isRecorded = !foreseen || request.caller || (await findRecord(db, 'node', certname));
      if (foreseen && isRecorded) countRefusal();
      const refused = isRecorded ? await writer.transaction(writeOf(reply), decide) : foreseen;
      if (refused) {
        const asked = csr && [...csr.commonNames, ...csr.extraRequests].filter((name) => name !== certname);
        throw new EncapiError('forbidden', asked?.length ? `${refused}: ${quote(asked.join(', '))}` : refused);
      }
      return reply.type('text/plain').send(`sign ${certname}\n`);
    },
  );
}
