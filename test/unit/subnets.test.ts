import { describe, expect, test } from 'vitest';
import { declaredAmbiguities } from '../../core/classify/declared.ts';
import { decodeSet } from '../../core/codec/records.ts';
import { formatProblem } from '../../core/errors/problem.ts';
import { Groups } from '../../core/match/groups.ts';
import { toGroup, toNode } from '../../core/model/declarations.ts';
import { declared } from '../support/records.ts';

const inSubnet = (in_subnet) => ({ params: { address: { in_subnet } } });
const SITE = inSubnet(['192.0.2.0/24', 'fe80::/64']);

/** Whether a node with this address is in the group, or else why it is refused. */
function outcome(address, match = SITE) {
  const set = decodeSet({ nodes: [declared('a.net', { params: { address } })], groups: [{ name: 'site', match }] });
  const [problem] = declaredAmbiguities(set, undefined).map(formatProblem);
  return problem ?? new Groups([toGroup(set.groups[0])]).matching(toNode(set.nodes[0])).length > 0;
}

const each = (...values) => test.each(values.map((value) => [value]));

describe('under in_subnet', () => {
  each(
    ...['192.0.2.7', ' 192.0.2.7\n', '192.0.2.7\u00a0', '192.000.002.009', '192.0.2.089', '192.0.02.07/24'],
    ...['10.0.0.1, 192.0.2.10', '10.0.0.1;192.0.2.10', '10.0.0.1\t192.0.2.10', 'dhcp, 192.0.2.10', '192.0.2.10,'],
    ...[
      '192.0.2.11/255.255.255.0',
      '192.0.2.11 255.255.255.000',
      'fe80::1%eth0',
      'FE80::1%eth0.5/64',
      '192.0.2.7%eth0',
    ],
    ['dhcp', ' 192.0.2.7'],
  )('%j is in the subnet', (address) => {
    expect(outcome(address)).toBe(true);
  });

  each(
    ...['10.0.0.1', '10.0.0.1, 10.000.0.2', '', ' ', 'dhcp', 'n/a', 'not set yet', '-', 'eth0.100', 'roles::web2'],
    ...['web1.example.net', '192-0-2-7.example.net', '192.0.2.7.nip.example', '52:54:00:12:34:56'],
    ...[9, false, null, [], { mode: 'dhcp' }],
  )('%j is not in the subnet', (address) => {
    expect(outcome(address)).toBe(false);
  });

  each(
    ...[
      '192.0.2.010',
      '192.0.2.0009',
      '192.0.2.10-20',
      '192.0.2.10 - 192.0.2.20',
      '192.0.2',
      '192.0.2.300',
      '192.0.2.x',
    ],
    ...[
      '192.0.2.*',
      '192.0.2.xxx',
      '192.0.2.7.',
      '192,0,2,7',
      '１９２.０.２.７',
      '192.0.2.7:80',
      '[fe80::1]:80',
      'fe80::1::2',
    ],
    ...['192.0.2.7/33', '192.0.2.7/255.0.255.0', 'not 192.0.2.7', 'https://192.0.2.7/', '10.0.0.1, 192.0.2.010'],
    ...['::ffff:192.0.2.7', '::ffff:c000:207', 'ENC[PKCS7,AAAA]', 3221225991, 192.2],
    ...[{ eth0: '192.0.2.7' }, { '192.0.2.7': 'eth0' }, [['192.0.2.7']], [{ ip: '192.0.2.010' }]],
  )('%j is refused', (address) => {
    expect(outcome(address)).toMatch(/^nodes\["a\.net"\]\.params\.address: .*group site/);
  });

  test('a refusal quotes the value', () => {
    expect(outcome('192.0.2.010')).toContain('"192.0.2.010"');
  });

  test('a refusal does not quote a secret', () => {
    expect(outcome('postgres://app:hunter2@192.0.2.7/db')).not.toContain('hunter2');
  });

  test('a netmask after a space is no address', () => {
    expect(outcome('10.0.0.1 255.255.255.0', inSubnet('128.0.0.0/1'))).toBe(false);
  });

  test.each([
    ['another address is in the subnet', '192.0.2.7, 192.0.2.010', SITE, true],
    ['another condition fails', '192.0.2.010', { ...SITE, role: 'roles::db' }, false],
    ['another value of the list fits', '192.0.2.010', { params: { address: [SITE.params.address, '192.*'] } }, true],
    ['the node is excluded', '192.0.2.010', { ...SITE, not: { certname: 'a.net' } }, false],
  ])('an unclear address passes if %s', (_, address, match, expected) => {
    expect(outcome(address, match)).toBe(expected);
  });

  test('an unclear address is refused under not', () => {
    expect(outcome('192.0.2.010', { not: SITE })).toContain('group site');
  });

  test('a long text that is no address puts the node in no subnet', () => {
    for (const part of ['1', '1.', 'a.', 'a', ':', 'a:', ' ', '1 ', '1-', '0', 'x', '.x', '%']) {
      expect(outcome(`${part.repeat(50_000)}!`)).not.toBe(true);
    }
  });
});
