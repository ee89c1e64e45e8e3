/** Finds the host in pasted text, which may have a scheme, user, port, path or trailing dot. It comes in lower case. */
export function hostIn(pasted: string): string {
  return pasted
    .trim()
    .replace(/^(?:[a-z][a-z0-9+]*:\/\/)?(?:[^@/]*@)?([^/]*).*$/is, '$1')
    .replace(/\.?(?::\d*)?$/, '')
    .toLowerCase();
}

/**
 * Whether the name ends in a port or has a stray dot, as when a monitoring tool or DNS writes it. No agent asks with such a
 * name. A certname with several colons may be a MAC or IPv6 address.
 */
export function isNoCertname(name: string): boolean {
  return /^[^:]*:\d*$|\.$|\.\./.test(name);
}

/** Kubernetes makes the end of a pod's name from these characters. */
const POD_SUFFIX = /-[bcdfghjklmnpqrstvwxz24-9]{8,10}-[bcdfghjklmnpqrstvwxz24-9]{5}$/;

/** The compiler that a host name stands for. The pods of one Deployment are one compiler, since they are repointed together. */
export function compilerNamed(hostName: string): string | undefined {
  return /^[\w.-]{1,253}$/.test(hostName) ? hostName.toLowerCase().replace(POD_SUFFIX, '') : undefined;
}

export function shortName(certname: string): string {
  return certname.replace(/\..*/s, '');
}
