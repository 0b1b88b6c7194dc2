// A form over something that others can change too. It keeps and sends only the fields that the person has changed.
import { Button } from "./button.tsx";
import { useDraft } from "./drafts.ts";
import css from "./edit.module.css";
import { Notice } from "./notice.tsx";

/** For each changed field, the person's value, and the stored one from which they started. */
type Changes<Fields> = { [Key in keyof Fields]?: { mine: Fields[Key]; base: Fields[Key] } };

const isSame = (a: unknown, b: unknown) => JSON.stringify(a) === JSON.stringify(b);

/** `stored` is what the server has now. Its values are JSON, with null for none. */
export function useEdit<Fields extends object>(name: string, stored: Fields) {
  type Key = keyof Fields;
  const [draft = {} as Changes<Fields>, setDraft] = useDraft<Changes<Fields>>(name);
  const keys = (Object.keys(draft) as Key[]).filter((key) => !isSame(draft[key]?.mine, stored[key]));
  const side = (which: "mine" | "base") =>
    Object.fromEntries(keys.map((key) => [key, draft[key]?.[which]])) as Partial<Fields>;
  const overtaken = keys.filter((key) => !isSame(draft[key]?.base, stored[key]));

  /** Gives these fields a new value, or with `rebase` a new start. One that equals what is stored is no change. */
  function set(fields: Partial<Fields>, rebase = false): void {
    const next: Changes<Fields> = {};
    for (const key of new Set([...keys, ...(Object.keys(fields) as Key[])])) {
      const before = keys.includes(key) ? draft[key] : undefined;
      const mine = (key in fields ? fields[key] : before?.mine) as Fields[Key];
      if (!isSame(mine, stored[key])) next[key] = { mine, base: before && !rebase ? before.base : stored[key] };
    }
    setDraft(Object.keys(next).length > 0 ? next : undefined);
  }

  return {
    stored,
    values: { ...stored, ...side("mine") },
    changes: side("mine"),
    /** What the changes replace, for the server to check. */
    replaces: side("base"),
    isChanged: keys.length > 0,
    /** The changed fields that have been changed elsewhere too. The person must decide on those before a save. */
    overtaken,
    set: (fields: Partial<Fields>) => set(fields),
    keepMine: () => set({}, true),
    takeTheirs: () => set(Object.fromEntries(overtaken.map((key) => [key, stored[key]])) as Partial<Fields>),
    discard: () => setDraft(undefined),
  };
}

interface OvertakenProps<Fields extends object> {
  edit: ReturnType<typeof useEdit<Fields>>;
  labels: Record<keyof Fields, string>;
  /** A field's stored value as text. */
  show?: (key: keyof Fields) => string;
  className?: string;
}

/** Shows what was stored meanwhile in the fields that are being edited, and asks which to keep. */
export function Overtaken<Fields extends object>({ edit, labels, show, className }: OvertakenProps<Fields>) {
  if (edit.overtaken.length === 0) return null;
  const textOf = show ?? ((key: keyof Fields) => String(edit.stored[key] ?? ""));
  return (
    <Notice tone="warning" className={className}>
      <p>This was changed elsewhere while you were editing it. It now reads:</p>
      <dl className={css.theirs}>
        {edit.overtaken.map((key) => (
          <div key={String(key)}>
            <dt>{labels[key]}</dt>
            {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls */}
            <dd tabIndex={0}>{textOf(key) || "(empty)"}</dd>
          </div>
        ))}
      </dl>
      <div className={css.choices}>
        <Button size="sm" onClick={edit.keepMine}>
          Keep mine
        </Button>
        <Button size="sm" onClick={edit.takeTheirs}>
          Use that
        </Button>
      </div>
    </Notice>
  );
}
