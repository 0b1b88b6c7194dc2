import { randomUUID } from "node:crypto";

/** A random id with no prefix, so that its first few characters are enough to type. */
export const newId = (): string => {
  const hex = randomUUID().replaceAll("-", "");
  // The middle of a UUID holds its version and variant, which are not random.
  return hex.slice(0, 12) + hex.slice(-8);
};
