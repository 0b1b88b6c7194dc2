import { closeSync, openSync, type PathLike } from "node:fs";

/** Opens a file, which is closed at the end of the scope. */
export function openFile(path: PathLike, flags: string | number, mode?: number): { descriptor: number } & Disposable {
  const descriptor = openSync(path, flags, mode);
  return { descriptor, [Symbol.dispose]: () => closeSync(descriptor) };
}
