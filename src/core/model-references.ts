// How a session's settings name a model that is code. Its id alone would not do: another customer's object, or the
// environment's key, can answer to the same one.

export type ModelReference =
  /** Whatever model this agent has, in any process that has the agent. */
  | { readonly kind: "agent"; readonly key: string }
  /** An object or a function that only one process has, under this random key. */
  | { readonly kind: "given"; readonly key: string };

/** A bare number is how store version 10 told a second object from the first of its id. */
const suffix = /#(?:(agent|given):(.+)|(\d+))$/s;

export const referTo = (id: string, { kind, key }: ModelReference): string => `${id}#${kind}:${key}`;

export function referenceIn(model: string): ModelReference | undefined {
  const [, kind, name, number] = suffix.exec(model) ?? [];
  const key = name ?? number;
  return key ? { kind: kind === "agent" ? kind : "given", key } : undefined;
}

/** Whether only the process that was given this model has it. */
export const isGivenModel = (model = ""): boolean => referenceIn(model)?.kind === "given";

/** A session's model as people are shown it. */
export const modelIdOf = (model: string): string => model.replace(suffix, "");
