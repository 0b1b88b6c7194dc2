import { randomBytes } from "node:crypto";

/** A random id with no prefix, so that its first few characters are enough to type. */
export const newId = (): string => randomBytes(10).toString("hex");
