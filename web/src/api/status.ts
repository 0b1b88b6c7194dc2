import type { Session } from "offshoot/client";
import type { Status } from "../ui/index.ts";

export const statusOf = ({ status, interrupted }: Session): Status => (interrupted ? "interrupted" : status);
