import { backUp } from "../../admin/backup.ts";
import { formatBytes } from "../../core/text/text.ts";
import type { Cli } from "../cli.ts";
import { oneLine } from "../print/layout.ts";

const restoring = {
  sqlite: "To restore it, put it in an empty OFFSHOOT_HOME as offshoot.db.",
  postgres: "To restore it, run pg_restore into an empty database.",
};

export async function backup(cli: Cli, file: string): Promise<void> {
  const result = await backUp(await cli.open(), file);
  cli.result(result, (out) => {
    out.line(
      `Copied the store to ${oneLine(file)}, ${formatBytes(result.bytes)}. It holds small ignored files too, such as .env.`,
    );
    out.line(`${restoring[result.format]} Sessions' commits are in your repositories.`);
    out.line("Larger ignored files are not in it. To keep them, also copy the folder 'objects' in OFFSHOOT_HOME.");
  });
}
