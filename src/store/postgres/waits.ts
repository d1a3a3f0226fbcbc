/** The calls that are waiting for a connection or for the server's answer. */
export class Waits {
  /** When each wait began, by the function that rejects it. The oldest comes first. */
  private readonly began = new Map<(error: Error) => void, number>();
  private failure: Error | undefined;

  /** How long the oldest wait has lasted, in milliseconds. */
  get longest(): number {
    const [oldest] = this.began.values();
    return oldest === undefined ? 0 : performance.now() - oldest;
  }

  track<Result>(call: () => Promise<Result>): Promise<Result> {
    return new Promise<Result>((resolve, reject) => {
      if (this.failure) throw this.failure;
      const answer = call();
      this.began.set(reject, performance.now());
      answer.then(
        (result) => (this.began.delete(reject), resolve(result)),
        (error: Error) => (this.began.delete(reject), reject(error)),
      );
    });
  }

  /** Rejects every wait, and every later call. */
  failAll(error: Error): void {
    this.failure = error;
    for (const reject of this.began.keys()) reject(error);
    this.began.clear();
  }
}
