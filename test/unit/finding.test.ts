import { describe, expect, test } from 'vitest';
import { Layering } from '../../core/classify/layering.ts';
import { nodeTest } from '../../core/classify/node-search.ts';
import { hostIn } from '../../core/text/host-names.ts';
import { nearHosts } from '../../core/validate/suggestions.ts';
import { float } from '../../core/values/value.ts';
import { storedNode } from '../support/records.ts';

test.each([
  ['Web1.Example.net.', 'web1.example.net'],
  ['web1.example.net:8140', 'web1.example.net'],
  ['web1.example.net.:22', 'web1.example.net'],
  ['ssh://root@web1.example.net:22/etc/a@b', 'web1.example.net'],
  ['web1.example.net: ', 'web1.example.net'],
  ['web1', 'web1'],
])('the host in %j is %s', (pasted, host) => expect(hostIn(pasted)).toBe(host));

describe('a host is near another', () => {
  const known = ['db01.main.example.net', 'mail7.main.example.net', 'web01.main.example.net', 'wev01.old.example.org'];

  test('with the same short name or few other letters', () => {
    expect(nearHosts('wev01.main.example.net', known)).toEqual(['wev01.old.example.org', 'web01.main.example.net']);
    expect(nearHosts('mial7', known)).toEqual(['mail7.main.example.net']);
  });

  test('not by a shared domain alone', () => {
    expect(nearHosts('proxy.main.example.net', known)).toEqual([]);
  });
});

test.each([
  ['rack=b2', ['rack']],
  [' $::rack = b2 ', ['rack']],
  ['rack: b2', ['rack']],
  ['http://x/?a=b', ['url']],
  ['enc_env=production', ['enc_env']],
  ['enc_role=web', ['enc_role']],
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
])('the filter %j finds %j', (term, expected) => {
  const params = {
    rack: 'b2',
    timeout: float(30),
    db: { ports: [5432] },
    options: 'a=b',
    empty: [],
    url: 'http://x/?a=b',
  };
  const node = storedNode({ role: 'web', params });
  const layering = new Layering(new Map([['web', { default_params: { rack: 'a1', pool: 'shared' } }]]), []);
  expect(nodeTest({ param: [term] }, layering)(node)?.map(([name]) => name)).toEqual(expected);
});
