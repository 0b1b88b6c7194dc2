/** Runs jobs one at a time, in the order in which they were given. A job that fails does not hold up the next. */
export class Serial {
  /** Resolves when the jobs that were given so far have ended. */
  idle: Promise<unknown> = Promise.resolve();

  run<Result>(job: () => Result | Promise<Result>): Promise<Result> {
    const result = this.idle.then(job);
    this.idle = result.catch(() => {});
    return result;
  }
}
