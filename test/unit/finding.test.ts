import { describe, expect, test } from 'vitest';
import { hostIn } from '../../core/text/host-names.ts';
import { nearHosts } from '../../core/validate/suggestions.ts';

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
