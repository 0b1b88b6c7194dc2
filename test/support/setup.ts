// Runs before each test file. Files share workers, so what changes a worker must be done for all of them.
import { tmpdir } from "node:os";
import { useShells } from "./shells.ts";

// The command line, which runs in other processes, still starts git by itself.
useShells(tmpdir());
