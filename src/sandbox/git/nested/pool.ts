import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { movedPath, type Repository, type RepositoryLocation } from "../../../store/files/repositories.ts";
import { readIfThere } from "../../system/disk.ts";

/** A pool holds the commits of all of one repository's nested repositories. Those that we create borrow from it. */
export const poolFolder = (home: string, repositoryId: string): string => join(home, "nested", repositoryId);

/** Follows a moved repository, since the pool borrows from the user's submodules. */
export function repointPool(home: string, from: Repository, to: RepositoryLocation): void {
  for (const format of ["sha1", "sha256"]) {
    const file = join(poolFolder(home, from.id), format, "objects/info/alternates");
    const lines = readIfThere(file)?.split("\n");
    if (!lines) continue;
    const temporary = `${file}.${process.pid}.tmp`;
    writeFileSync(temporary, lines.map((line) => movedPath(line, from, to)).join("\n"));
    renameSync(temporary, file);
  }
}
