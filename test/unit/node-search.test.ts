import { describe, expect, test } from 'vitest';
import { classify } from '../../core/classify/classification.ts';
import { encDocument } from '../../core/classify/enc-document.ts';
import { origins } from '../../core/classify/explain.ts';
import { Layering } from '../../core/classify/layering.ts';
import { nodeTest } from '../../core/classify/node-search.ts';
import { AS_STORED, hidingSecrets } from '../../core/model/secrets.ts';
import { showValue } from '../../core/plan/plan-text.ts';
import { shorten } from '../../core/text/display.ts';
import { float, hashOf, RubySymbol } from '../../core/values/value.ts';
import { storedNode } from '../support/records.ts';

const ROLES = new Map([['roles::web', { default_params: { rack: 'a1', pool: 'shared' }, classes: {} }]]);
const NODE = {
  ...storedNode({ role: 'roles::web', environment: 'production' }),
  params: {
    base: 'ou=hosts,dc=example',
    city: 'Zürich',
    db: { ports: [5432] },
    empty: [],
    ip: '192.0.2.7',
    key: `ssh-ed25519 ${'A'.repeat(70)}=`,
    mode: new RubySymbol('fast'),
    motd: 'note: "two"  spaces\n',
    options: 'a=b',
    ports: hashOf([
      [443, 'https'],
      [80, 'http'],
    ]),
    rack: 'b2',
    servers: ['10.0.0.1', 'ntp1'],
    timeout: float(30),
    url: 'http://x/?a=b',
    vhost: '*.example.net',
  },
  classes: { 'profiles::ntp': { burst: true, server: '10.0.0.9' } },
};
const OTHER = storedNode({ role: 'roles::db', environment: 'other', params: { vhost: 'a.example.net', ip: '1' } });

/** The names of what a term finds, or undefined if the node does not fit. */
function found(term, node = NODE, shown = AS_STORED) {
  return nodeTest({ param: [term] }, new Layering(ROLES, [], shown))(node)?.map(([name]) => name);
}

test.each([
  ['rack=b2', ['rack']],
  [' $::rack = b2 ', ['rack']],
  ['rack: b2', ['rack']],
  ['b2', ['rack']],
  ['rack=b*', ['rack']],
  ['http://x/?a=b', ['url']],
  ['enc_env=production', ['enc_env']],
  ['enc_role=roles::web', ['enc_role']],
  ['rack=B2', undefined],
  ['rack=b', undefined],
  ['rack=a1', undefined],
  ['pool=shared', ['pool']],
  ['timeout=30.0', ['timeout']],
  ['timeout=30', undefined],
  ['5432', ['db']],
  ['options=a=b', ['options']],
  ['empty=*', ['empty']],
  ['missing=*', undefined],
  ['ou=*', undefined],
  ['production', undefined],
  ['profiles::ntp::server=10.0.0.9', ['profiles::ntp::server']],
  ['server=10.0.0.9', undefined],
  ['ou=hosts,dc=example', ['base']],
  ['ou=hosts,*', ['base']],
  ['*dc=example', ['base']],
  ['base=ou=hosts,dc=example', ['base']],
  ['base="ou=hosts,dc=example"', ['base']],
  ['"ou=hosts,dc=example"', ['base']],
  ['ip: "192.0.2.7"', ['ip']],
  ["ip: '192.0.2.7'", ['ip']],
  ['ip: "192.0.2.8"', undefined],
  ['ip: "192.0.2.7', undefined],
  ['rack: "192.0.2.7"', undefined],
  ['+ params.pool: shared from role roles::web', ['pool']],
  ['- "10.0.0.1"', ['servers']],
  ['- ntp1', ['servers']],
  ['"10.0.0.1",', ['servers']],
  ['servers: [10.0.0.1, ntp1]', ['servers']],
  ['servers: ["10.0.0.1", "ntp2"]', undefined],
  ['"ports": [5432]', ['db']],
  ['443: "https"', ['ports']],
  ['80: "https"', undefined],
  ['"server": "10.0.0.9"', ['profiles::ntp::server']],
  ['- profiles::ntp', ['profiles::ntp']],
  ['environment: production', ['environment']],
])('the filter %j finds %j', (term, expected) => expect(found(term)).toEqual(expected));

describe('what is copied finds its node, and not another', () => {
  const layers = new Layering(ROLES, []).below(NODE);
  const answerLines = ['wire', 'final'].flatMap((form) => encDocument(classify(NODE, layers), form).split('\n'));
  const rows = origins(NODE, layers).map(({ field, value, exact }) => [field, showValue(value, exact)]);
  const copies = [
    ...answerLines.filter((line) => /\S \S/.test(line)),
    ...rows.flatMap(([field, value]) => [
      `${field}\t${value}`,
      `${field}   ${shorten(value, 60)}   node   ci, changeset 3`,
      `- ${field}: ${value}`,
      ...(/^params\.(?!enc_)/.test(field) ? [value, shorten(value, 60)] : []),
    ]),
  ];

  test.each([...new Set(copies)])('%j', (copy) => {
    expect(found(copy)).toHaveLength(1);
    expect(found(copy, OTHER)).toBeUndefined();
  });
});

test('the result of a search does not depend on a hidden secret', () => {
  const holding = (password) =>
    storedNode({ params: { password, db: { password, user: 'app' } }, classes: { db: { password } } });
  const terms = ['hunter2', '"hunter2"', 'h*', '*n*', '(*', '*', '"(not shown)"'].flatMap((value) => [
    value,
    `password=${value}`,
    `password: ${value}`,
    `classes.db.password  ${value}`,
    `db: {"password": ${value}, "user": "app"}`,
  ]);
  const results = (password, shown) => terms.map((term) => [term, found(term, holding(password), shown)]);
  const hiding = hidingSecrets(new Map());
  expect(results('hunter2', hiding)).toEqual(results('x9y8z7', hiding));
  expect(results('hunter2', AS_STORED)).not.toEqual(results('x9y8z7', AS_STORED));
});
