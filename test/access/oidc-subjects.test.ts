import { expect, test } from 'vitest';
import { readSettings } from '../../api/settings.ts';

function settingsWith(ENCAPI_OIDC_SUBJECTS) {
  return () => readSettings({ ENCAPI_OIDC_ISSUER: 'https://issuer.example.net', ENCAPI_OIDC_SUBJECTS });
}

test.each([undefined, '', ' , '])('an issuer with the subjects %j is refused with the remedy', (subjects) => {
  expect(settingsWith(subjects)).toThrow(/^ENCAPI_OIDC_SUBJECTS: .*list the subjects that may call/);
});

test.each([
  '*',
  '*=read',
  '1*',
  'repo:*',
  'repo:*/*',
  'repo:ours*',
  'repo:*/web:ref:refs/heads/main',
  '*:ref:refs/heads/main',
  '*@example.net',
  'project_path:*',
  'system:*',
  'system:serviceaccount:*',
  'system:serviceaccount:ci*',
  'system:serviceaccount:*:deployer',
  'auth0|*',
  'spiffe://*',
  'spiffe://example.net/*',
  'repo:ours/*, repo:*',
])('the subjects %s are refused, because they fit strangers', (subjects) => {
  expect(settingsWith(subjects)).toThrow(/^ENCAPI_OIDC_SUBJECTS: .* fits the subjects of strangers/);
});

test.each([
  'repo:ours/*',
  'repo:ours/web:ref:refs/heads/*=stack:web',
  'project_path:ours/*',
  'organization:ours:project:*',
  'system:serviceaccount:ci:*',
  'system:serviceaccount:ci:deploy-*',
  'org/0b1c7a52/project/*',
  'spiffe://example.net/ci/*',
  '108204268033311374519',
  'pipeline',
])('the subjects %s are accepted', (subjects) => {
  expect(settingsWith(subjects)).not.toThrow();
});

test('a subject with an unknown scope is refused', () => {
  expect(settingsWith('repo:ours/*=admin')).toThrow(/^ENCAPI_OIDC_SUBJECTS: .*"admin" is not/);
});
