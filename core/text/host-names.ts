/** The host in text as people paste it: with a scheme, a user, a port, a path or the trailing dot of DNS. In lower case. */
export function hostIn(pasted: string): string {
  return pasted
    .trim()
    .replace(/^(?:[a-z][a-z0-9+]*:\/\/)?(?:[^@/]*@)?([^/]*).*$/is, '$1')
    .replace(/\.?(?::\d*)?$/, '')
    .toLowerCase();
}

/** The part before the first dot. */
export function shortName(certname: string): string {
  return certname.replace(/\..*/s, '');
}
