export { drive, follow, type Watch } from "./engine.ts";
