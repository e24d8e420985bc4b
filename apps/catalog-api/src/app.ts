import { NestFactory } from '@nestjs/core';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { AppModule } from './app.module.js';
import { AdminGuard } from './auth/admin.guard.js';
import { createAdapter } from './http/adapter.js';
import { allowPublicReads } from './http/cors.js';
import { FailureLog } from './http/failure-log.js';
import { serveDocs } from './http/openapi.js';
import { MetricsServer } from './metrics/metrics.server.js';
import { servePage } from './page/page.js';
import { Settings } from './settings/settings.js';

/** Past Node's default of 511, a rush of new connections is dropped, and each retries a second later. */
const BACKLOG = 4096;

export interface Addresses {
  url: string;
  metricsUrl: string;
}

/** The whole service, initialised but on no port yet. `app.close()` releases all that it holds. */
export async function createApp(settings: Settings): Promise<NestFastifyApplication> {
  const adapter = createAdapter((failure) => app.get(FailureLog).record(failure));
  const app: NestFastifyApplication = await NestFactory.create<NestFastifyApplication>(
    AppModule.forRoot(settings),
    adapter,
    { bodyParser: false, abortOnError: false },
  );
  app.get(AdminGuard).protectWrites(adapter.getInstance());
  if (settings.corsOrigins.length > 0)
    allowPublicReads(adapter.getInstance(), settings.corsOrigins);
  serveDocs(app);
  servePage(app);
  return app.init();
}

/** Opens the metrics port, then the API's. */
export async function listen(app: NestFastifyApplication): Promise<Addresses> {
  const { host, port, metricsPort } = app.get(Settings);
  const explain = (variable: string, value: number) => (cause: NodeJS.ErrnoException) => {
    const message =
      cause.code === 'EADDRINUSE'
        ? `Port ${value} on ${host} is taken. Stop what uses it, or set ${variable} to another port.`
        : `Cannot listen on HOST=${host} and ${variable}=${value}: ${cause.message}`;
    throw new Error(message, { cause });
  };

  const metrics = app.get(MetricsServer);
  const boundPort = await metrics
    .listen(metricsPort, host)
    .catch(explain('METRICS_PORT', metricsPort));
  await app.listen({ port, host, backlog: BACKLOG }).catch(explain('PORT', port));

  const url = await app.getUrl();
  const metricsUrl = new URL('/metrics', url);
  metricsUrl.port = String(boundPort);
  return { url, metricsUrl: metricsUrl.href };
}
