/** What a read is told of its caller. */
export interface Reader {
  /** Without it, secrets in clear text are hidden, and so is the history. */
  readsAll: boolean;
}
