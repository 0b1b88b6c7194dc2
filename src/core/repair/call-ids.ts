import { digest } from "./names.ts";

/** The ids given out so far, in two sets so that continuing from here copies only the small one. */
export interface TakenIds {
  readonly older: ReadonlySet<string>;
  readonly recent: ReadonlySet<string>;
}

export const noIds: TakenIds = { older: new Set(), recent: new Set() };

const mostRecentIds = 128;

/** Gives out legal and distinct call ids, and leaves the `TakenIds` that it starts from as they were. */
export class CallIds {
  private readonly older: ReadonlySet<string>;
  private readonly recent: Set<string>;

  constructor(
    private readonly legal: RegExp,
    taken: TakenIds,
  ) {
    this.older = taken.older;
    this.recent = new Set(taken.recent);
  }

  /**
   * The model's own id is kept wherever it can be, because signatures cover it. A new id depends only on the call's
   * position and the calls before it, so it never changes as the history grows.
   */
  claim(stored: string, place: string): string {
    let id = this.legal.test(stored) ? stored : digest(place, 9);
    while (this.older.has(id) || this.recent.has(id)) id = digest(`${place}.${id}`, 9);
    this.recent.add(id);
    return id;
  }

  taken(): TakenIds {
    const { older, recent } = this;
    return recent.size > mostRecentIds ? { ...noIds, older: new Set([...older, ...recent]) } : { older, recent };
  }
}
