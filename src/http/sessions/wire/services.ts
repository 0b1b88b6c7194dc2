import { z } from "zod";

export const Service = z
  .object({
    name: z.string(),
    command: z.string(),
    status: z.enum(["starting", "running", "failed"]),
    port: z.int(),
    preview_url: z.string().describe("For a browser on the server's machine. No other page's cookies are sent there."),
    listening_since: z.number().optional().describe("In Unix seconds, with a fraction. It changes at each restart."),
    error: z.object({ code: z.string(), message: z.string(), hint: z.string() }).optional(),
  })
  .meta({ id: "Service" });
export type Service = z.infer<typeof Service>;

export const Services = z.object({ data: z.array(Service) }).meta({ id: "Services" });
export type Services = z.infer<typeof Services>;

export const StartService = z
  .strictObject({
    name: z.string().optional().describe("By default, dev."),
    command: z.string().optional().describe("It gets $PORT. By default, the config's dev."),
    timeout_seconds: z.number().optional().describe("How long it has to start listening. By default, 30."),
  })
  .meta({ id: "StartService" });
export type StartService = z.infer<typeof StartService>;

export const ServiceOutput = z.object({ output: z.string() }).meta({ id: "ServiceOutput" });
export type ServiceOutput = z.infer<typeof ServiceOutput>;

export const DevCommand = z
  .object({
    command: z.string().nullable().describe("The config's dev, which a service runs by default."),
    untrusted: z
      .string()
      .nullable()
      .describe("The path of the repository's config, if it is not used for lack of trust."),
  })
  .meta({ id: "DevCommand" });
export type DevCommand = z.infer<typeof DevCommand>;
