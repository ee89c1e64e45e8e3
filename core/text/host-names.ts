/** Finds the host in pasted text, which may have a scheme, user, port, path or trailing dot. It comes in lower case. */
export function hostIn(pasted: string): string {
  return pasted
    .trim()
    .replace(/^(?:[a-z][a-z0-9+]*:\/\/)?(?:[^@/]*@)?([^/]*).*$/is, '$1')
    .replace(/\.?(?::\d*)?$/, '')
    .toLowerCase();
}

export function shortName(certname: string): string {
  return certname.replace(/\..*/s, '');
}
