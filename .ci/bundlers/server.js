import { scenario } from "./scenario.js";

console.log(await scenario());
