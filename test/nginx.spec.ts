import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type ServerResponse } from 'node:http';
import { type AddressInfo, connect, type Socket } from 'node:net';
import { join } from 'node:path';
import supertest from 'supertest';
import { type Nginx, startNginx, waitUntil } from '#local-stack';

const ID = 'x-request-id';
const CONFIG = await readFile(new URL('../docker/nginx.conf', import.meta.url), 'utf8');

const received: string[] = [];
let lastUrl: string | undefined;
/** Stands for the pods. It echoes the id, and hangs up on the next `drops` requests. */
let drops = 0;
const pod = createServer(({ method, url, headers, socket }, response) => {
  lastUrl = url;
  received.push(`${method} ${String(headers[ID])}`);
  if (drops-- > 0) socket.destroy();
  else response.writeHead(200, { [ID]: headers[ID], connection: 'close' }).end();
});

let nginx: Nginx;
const http = () => supertest(nginx.url);

beforeAll(async () => {
  await once(pod.listen(0, '127.0.0.1'), 'listening');
  // With one address, nginx has no other pod to try, as when its list has changed.
  nginx = await startNginx([`127.0.0.1:${(pod.address() as AddressInfo).port}`]);
});
beforeEach(() => void ([drops, received.length] = [0, 0]));
afterAll(async () => {
  await nginx?.stop();
  pod.close();
});

it("passes the caller's id on, or makes one", async () => {
  await http().get('/').set(ID, 'Root=1-a.b:c').expect(200).expect(ID, 'Root=1-a.b:c');
  const { headers } = await http()
    .get('/')
    .set(ID, 'two words')
    .expect(ID, /^[\da-f]{32}$/);
  expect(received).toEqual(['GET Root=1-a.b:c', `GET ${headers[ID]}`]);
});

it('gives its own refusals the id, and logs them', async () => {
  const tooLarge = http().post('/sales?secret').set('Content-Length', '3000000');
  await tooLarge.set(ID, 'large').expect(413).expect(ID, 'large');
  const line = await waitUntil(
    async () => (await readFile(join(nginx.folder, 'refusals.log'), 'utf8')) || undefined,
    'a line',
  );
  expect(JSON.parse(line).message).toBe('Request large: POST /sales answered 413');
});

it('passes ids on as they were encoded, and 100 long ones too', async () => {
  const ids = Array.from({ length: 100 }, () => 'x'.repeat(128));
  for (const url of [
    '/listings/a%2F%2F.%2F%23%3F%25%20%C3%A9',
    `/listings?ids=${ids.join('%2C')}`,
  ]) {
    await http().get(url).expect(200);
    expect(lastUrl).toBe(url);
  }
});

it('refuses a longer URL or header as a pod does', async () => {
  const long = 'x'.repeat(17_000);
  for (const send of [
    () => http().get(`/listings?ids=${long}`),
    () => http().get('/').set('Cookie', long),
  ]) {
    const { body } = await send()
      .expect(431)
      .expect(ID, /^[\da-f]{32}$/);
    expect(body.detail).toContain('fewer ids');
  }
});

describe('when nginx would try no other pod', () => {
  it('a read starts over, with its id', async () => {
    drops = 1;
    const { headers } = await http().get('/trending').expect(200);
    expect(received).toEqual([`GET ${headers[ID]}`, `GET ${headers[ID]}`]);
  });

  it.each([
    ['get', 2],
    ['post', 1],
  ])('a %s gets a 503 problem after %d tries', async (method, tries) => {
    drops = 5;
    const { body } = await http()[method]('/sales').set(ID, 'a').expect(503).expect(ID, 'a');
    expect([body.status, received.length]).toEqual([503, tries]);
  });
});

it('takes a read from a frozen pod to the next, and lets a write wait', async () => {
  const held: ServerResponse[] = [];
  const frozen = createServer((_, response) => held.push(response));
  await once(frozen.listen(0, '127.0.0.1'), 'listening');
  const [stuck, sound] = [frozen, pod].map(
    (each) => `127.0.0.1:${(each.address() as AddressInfo).port}`,
  );
  const front = await startNginx([stuck!, stuck!, sound!]);
  const write = supertest(front.url)
    .post('/sales')
    .send({ id: 1 })
    .then(({ status }) => status);
  await waitUntil(() => held.length === 1, 'the write');
  await supertest(front.url).get('/trending').expect(200);
  held[0]!.end();
  expect([held.length, await write]).toEqual([2, 200]);
  await front.stop();
  frozen.close();
});

it('holds 1,500 connections under a soft limit of 1,024 files', async () => {
  const sockets: Socket[] = [];
  let answered = 0;
  const open = () => {
    const socket = connect(nginx.port, '127.0.0.1').on('error', () => {});
    socket.once('data', () => (answered += 1)).write('GET / HTTP/1.1\r\nHost: shop\r\n\r\n');
    sockets.push(socket);
  };
  const isOutOfFiles = () => nginx.program.output.includes('Too many open files');
  while (sockets.length < 1500 && !isOutOfFiles()) {
    for (let count = 0; count < 100; count++) open();
    await waitUntil(() => answered === sockets.length || isOutOfFiles(), 'the answers');
  }
  for (const socket of sockets) socket.destroy();
  expect([isOutOfFiles(), received.length]).toEqual([false, 1500]);
});

it('gives its zone eight pages of 64K', () => {
  const [, size, unit] = /zone pods (\d+)([km]);/.exec(CONFIG)!;
  expect(Number(size) * (unit === 'm' ? 1024 : 1)).toBeGreaterThanOrEqual(8 * 64);
});
