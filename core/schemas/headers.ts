/** Headers that the server and its clients agree on. */
export const HEADERS = {
  /** On a lookup that must not be recorded as the node's own, such as the gate's. */
  probe: 'encapi-probe',
  /** On a lookup for a Puppet run: the host name of the compiler that asks. */
  compiler: 'encapi-compiler',
  /** `fallback` on an answer that came from the fallback, and `admitted` on one for a host that a group admits. */
  source: 'encapi-source',
  /** On the answer for an admitted host: the group that admits it. */
  group: 'encapi-group',
  /** On the reply to a probe: the revision of the records that answered. */
  revision: 'encapi-revision',
  /** On the reply to a lookup that brought a path which no rule reads. */
  unreadFacts: 'encapi-unread-facts',
  /** On a list of members that rests on facts: when the oldest of them was seen. */
  factsSeen: 'encapi-facts-seen',
  /** On the reply to a probe: set while a rule reads a path that compilers send. */
  readsFacts: 'encapi-reads-facts',
  warning: 'encapi-warning',
  message: 'encapi-message',
  commit: 'encapi-commit',
} as const;
