// Runs before each test file. Files share workers, so what changes a worker must be done for all of them.
import { tmpdir } from "node:os";
import { useShells } from "./shells.ts";

// The command line, which runs in other processes, still starts git by itself.
useShells(tmpdir());

// A test that passes this process's environment on must not read the instructions and skills of whoever runs it.
process.env.CLAUDE_CONFIG_DIR = process.env.CODEX_HOME = "/nonexistent";
