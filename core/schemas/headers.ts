/** Headers that the server and its clients agree on. */
export const HEADERS = {
  /** On a lookup that is not a node asking. */
  probe: 'encapi-probe',
  /** `fallback` on an answer that came from Cobbler. */
  source: 'encapi-source',
  warning: 'encapi-warning',
  message: 'encapi-message',
  commit: 'encapi-commit',
} as const;
