// The model sees masks where a file has secrets, and must not write them back.
import { maskOf, masksAdded, masksIn, type Secrets } from "../../core/secrets/masking.ts";
import { listSome } from "../../core/text/text.ts";

/** Throws if the file `name` would gain a mask by going from `before` to `after`. */
export function refuseNewMasks(name: string, before: string, after: string): void {
  const masks = masksAdded(before, after);
  if (masks.length === 0) return;
  const how = "Change the text around the secret with edit, or have a command write the value from its variable.";
  throw new Error(`${name} was not changed: it would get the mask ${listSome(masks)}, and not the secret. ${how}`);
}

/**
 * Translates an edit of the masked `file` into an edit of the real one. Only a mask that `oldText` has is filled in, so
 * an edit can keep or remove a secret but cannot bring one in.
 */
export function unmaskEdit(secrets: Secrets, file: string, oldText: string, newText: string): [string, string] {
  const masks = masksIn(oldText);
  const masked = masks.length > 0 && !file.includes(oldText) ? secrets.mask(file) : "";
  const start = masked.indexOf(oldText);
  if (start < 0) return [oldText, newText];
  const values = secrets.valuesIn(file).filter(({ name }) => masks.includes(maskOf(name)));
  if (masked.includes(oldText, start + 1) && new Set(values.map(({ value }) => value)).size > new Set(masks).size) {
    const advice = "Add more of the text around the one that you mean.";
    throw new Error(`old_text matches in several places, whose masks may stand for different secrets. ${advice}`);
  }
  const fill = (text: string) =>
    [...new Set(masks)].reduce((filled, mask) => {
      // One name can have several values, as on the lines of a key. They are filled in in the order of the file.
      const first = masked.slice(0, start).split(mask).length - 1;
      const own = values
        .filter(({ name }) => maskOf(name) === mask)
        .slice(first, first + oldText.split(mask).length - 1);
      let index = 0;
      return filled.replaceAll(mask, () => own[index++]?.value ?? mask);
    }, text);
  return [fill(oldText), fill(newText)];
}
