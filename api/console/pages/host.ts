import type { FastifyRequest } from 'fastify';
import { EncapiError } from '../../../core/errors/encapi-error.ts';
import type { RecordKind } from '../../../core/model/records.ts';
import type { Explanation } from '../../../core/schemas/history.ts';
import { CertnameParams } from '../../../core/schemas/records.ts';
import { hostIn, isNoCertname } from '../../../core/text/host-names.ts';
import { certnameProblem } from '../../../core/validate/names.ts';
import { readsAll } from '../../access/permissions.ts';
import { shownFor } from '../../http/callers.ts';
import { STATUS } from '../../http/errors.ts';
import { runRead } from '../../http/job-replies.ts';
import type { App } from '../../http/route-config.ts';
import type { Services } from '../../http/services.ts';
import { parseSpool } from '../../jobs/spool.ts';
import type { Answer } from '../../replica/classifier.ts';
import { editsOf } from '../../store/changed-records.ts';
import { deletedRecords } from '../../store/deleted-records.ts';
import { lookupsOf } from '../../store/lookups.ts';
import { seenNodes } from '../../store/node-listing.ts';
import { urlOf } from '../links.ts';
import { FIRST, HISTORY_STEPS, PageQuery, PREVIEW, paged } from '../paging.ts';
import { render } from '../render.ts';
import { nearHosts } from '../search.ts';

// The page of any name that a host could ask with: a node, an admitted host, a deleted node or an unknown one.

/** The answer or the error that a lookup of the host gets now. */
type ProbeResult = Partial<Answer> & { failure?: { status: number; message: string } };

function sourcesOf({ certname, role, groups = [] }: Explanation): [RecordKind, string][] {
  return [['node', certname], ['role', role], ...groups.map(({ name }): [RecordKind, string] => ['group', name])];
}

export function hostPage(app: App, services: Services): void {
  const { db, classifier, follower, jobs, settings } = services;

  const probe = async (request: FastifyRequest, certname: string): Promise<ProbeResult> =>
    classifier.lookUp(certname, 'final', { isProbe: true }, await shownFor(request, services)).catch((error) => {
      if (!(error instanceof EncapiError)) throw error;
      return { failure: { status: STATUS[error.code], message: error.message } };
    });

  const explain = async (request: FastifyRequest, certname: string, answer: ProbeResult): Promise<Explanation> => {
    // The resolver is asked only if the probe did not get that far. If it fails, encapi's own values are still shown.
    const wasAsked = answer.resolved !== undefined || answer.failure?.status === STATUS.resolver_failed;
    const resolved = wasAsked ? answer.resolved : await classifier.resolve(certname)?.catch(() => undefined);
    return parseSpool(await runRead(request, jobs, 'explain', { certname, resolved }));
  };

  const schema = { params: CertnameParams, querystring: PageQuery };
  app.get('/ui/nodes/:certname', { config: { access: 'read' }, schema }, async (request, reply) => {
    const typed = request.params.certname;
    const known = await classifier.identify(typed);
    const certname = known ?? typed;
    const [deletion] = (await deletedRecords(db, 'node', { exactly: certname }, FIRST)).rows;
    const lookups = await lookupsOf(db, certname);
    const hasTrace = deletion !== undefined || lookups.length > 0;
    const [node] = await seenNodes(db, [certname]);
    const host = hostIn(typed);
    if (host && host !== typed && !node && !deletion) {
      // A group may admit pasted text such as `root@web01`, which is a host of its own only once it has asked.
      const isPasted = isNoCertname(typed) || (!hasTrace && (!known || follower.records.find(host) !== undefined));
      if (isPasted) return reply.redirect(urlOf('node', host) as string);
    }

    const answer = await probe(request, certname);
    const explanation = known && (await explain(request, known, answer));
    const history = readsAll(request.caller)
      ? await paged(request.query, (slice) => runRead(request, jobs, 'hostHistory', { certname, slice }), HISTORY_STEPS)
      : undefined;
    return render(reply.code(known || hasTrace || answer.document ? 200 : 404), 'host', {
      title: certname,
      node,
      edits: explanation ? await editsOf(db, sourcesOf(explanation), PREVIEW) : [],
      near: known ? [] : await nearHosts(services, request, certname),
      nameProblem: certnameProblem(certname),
      hasFallback: Boolean(settings.fallbackUrl),
      hasResolver: Boolean(settings.distroApiUrl),
      answer,
      explanation,
      deletion,
      lookups,
      history,
    });
  });
}
