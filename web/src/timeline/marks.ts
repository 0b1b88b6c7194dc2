import type { FolderItem } from "offshoot/client";
import type { Compared } from "./queries.ts";

export type Status = Compared["files"][number]["status"];

/** What a comparison adds to a folder's tree. */
export interface Marks {
  /** Of each changed path, and of the folders above it. */
  readonly statuses: ReadonlyMap<string, Status>;
  /** The items that lead to deleted files, by the path of their folder and then by name. */
  readonly gone: ReadonlyMap<string, ReadonlyMap<string, FolderItem>>;
}

export function marksOf({ files = [], changed_local = [] }: Partial<Compared> = {}): Marks {
  const statuses = new Map<string, Status>();
  const gone = new Map<string, Map<string, FolderItem>>();
  for (const { path, status } of [...changed_local.map((path) => ({ path, status: "modified" as const })), ...files]) {
    const names = path.split("/");
    for (const [depth, name] of names.entries()) {
      const [folder, isFile] = [names.slice(0, depth).join("/"), depth === names.length - 1];
      statuses.set(pathIn(folder, name), isFile ? status : "modified");
      if (status !== "deleted") continue;
      gone.set(folder, (gone.get(folder) ?? new Map()).set(name, { name, kind: isFile ? "file" : "folder" }));
    }
  }
  return { statuses, gone };
}

export const pathIn = (folder: string, name: string): string => (folder ? `${folder}/${name}` : name);
