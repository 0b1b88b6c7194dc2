/** Disposes of any number of resources, last first. Node 20 has no `AsyncDisposableStack`. */
export class ScopeStack implements AsyncDisposable {
  readonly #held: (AsyncDisposable | Disposable)[] = [];

  use<Held extends AsyncDisposable | Disposable>(held: Held): Held {
    this.#held.push(held);
    return held;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    for (const held of this.#held.splice(0).reverse()) {
      await using _ = held;
    }
  }
}

/** Runs `use`, which takes `resource` over. If it throws, the resource is disposed of. */
export async function disposeOnError<Result>(resource: AsyncDisposable, use: () => Promise<Result>): Promise<Result> {
  try {
    return await use();
  } catch (error) {
    await resource[Symbol.asyncDispose]();
    throw error;
  }
}
