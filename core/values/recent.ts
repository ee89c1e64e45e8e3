/** More than the different documents of most estates, and too few to take much memory where all nodes differ. */
const MOST_RESULTS = 10_000;

/** A cache that forgets everything when it is full, which costs less than tracking what was used last. */
export class Recent<Key, Result> {
  private readonly known = new Map<Key, Result>();
  private weight = 0;

  constructor(private readonly capacity = MOST_RESULTS) {}

  get(key: Key): Result | undefined {
    return this.known.get(key);
  }

  /** The latest result is kept whatever it weighs. */
  set(key: Key, result: Result, weight = 1): Result {
    this.weight += weight;
    if (this.weight > this.capacity) {
      this.known.clear();
      this.weight = weight;
    }
    this.known.set(key, result);
    return result;
  }
}
