import {
  findDevCommand,
  listServices,
  type ServiceView,
  serviceOutput,
  startService,
  stopService,
} from "../../sessions/services/services.ts";
import { sessionRoute } from "./find.ts";
import { DevCommand, Service, ServiceOutput, Services, StartService } from "./wire/services.ts";

/** `url` is left out: a browser would send the service the cookies of every other program on that host. */
const present = ({ url: _, previewUrl, listeningSince, ...rest }: ServiceView): Service => ({
  ...rest,
  preview_url: previewUrl,
  listening_since: listeningSince && listeningSince / 1000,
});

export const serviceRoutes = [
  sessionRoute({
    on: "GET /v1/sessions/{id}/dev-command",
    summary: "The command that starts the project's server",
    reply: DevCommand,
    handle: ({ runtime, session }) => findDevCommand(runtime, session),
  }),
  sessionRoute({
    on: "GET /v1/sessions/{id}/services",
    summary: "List the services on this machine",
    reply: Services,
    handle: async ({ runtime, session }) => ({ data: (await listServices(runtime, session)).map(present) }),
  }),
  sessionRoute({
    on: "POST /v1/sessions/{id}/services",
    summary: "Start a service, or find the one that runs, and answer once it listens",
    body: StartService,
    reply: Service,
    async handle({ runtime, server, session, body: { timeout_seconds: seconds, ...options } }) {
      const timeoutMs = seconds === undefined ? undefined : seconds * 1000;
      return present(await startService(runtime, session, { ...options, timeoutMs }, server.stopping));
    },
  }),
  sessionRoute({
    on: "DELETE /v1/sessions/{id}/services/{name}",
    summary: "Stop a service, if it is there, and list the rest",
    reply: Services,
    async handle({ runtime, session, params }) {
      await stopService(runtime, session, params.name);
      return { data: (await listServices(runtime, session)).map(present) };
    },
  }),
  sessionRoute({
    on: "GET /v1/sessions/{id}/services/{name}/output",
    summary: "The end of what a service has printed",
    reply: ServiceOutput,
    handle: async ({ runtime, session, params }) => ({ output: await serviceOutput(runtime, session, params.name) }),
  }),
];
