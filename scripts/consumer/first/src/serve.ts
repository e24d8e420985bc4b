import type { INestApplication } from '@nestjs/common';

/** Unlike the generated `main.ts`, it listens on loopback only. */
export async function serve(creating: Promise<INestApplication>): Promise<void> {
  const app = await creating;
  await app.enableShutdownHooks().listen(process.env.PORT!, '127.0.0.1');
  console.log('Listening');
}
