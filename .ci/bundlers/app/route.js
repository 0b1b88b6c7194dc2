import { scenario } from "../scenario.js";

export const POST = async () => new Response(await scenario());
