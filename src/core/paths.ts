import { relative } from "node:path";
import { systemCode } from "./errors.ts";

/** Whether `path` is `folder`, or lies below it. It goes by the names alone, and follows no link. */
export const isInside = (folder: string, path: string): boolean => !/^\.\.(\/|$)/.test(relative(folder, path));

export const isMissing = (error: unknown): boolean => ["ENOENT", "ENOTDIR"].includes(systemCode(error) ?? "");
