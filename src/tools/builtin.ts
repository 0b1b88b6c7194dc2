import { ask } from "./ask.ts";
import { bash } from "./bash.ts";
import { blame } from "./blame.ts";
import { edit } from "./edit.ts";
import { glob } from "./glob.ts";
import { grep } from "./grep.ts";
import { read } from "./read.ts";
import type { Tool } from "./tool.ts";
import { write } from "./write.ts";

export const builtinTools: readonly Tool[] = [bash, read, write, edit, grep, glob, ask, blame];
