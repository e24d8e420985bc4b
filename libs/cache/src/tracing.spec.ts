import { SpanStatusCode } from '@opentelemetry/api';
import {
  InMemorySpanExporter,
  NodeTracerProvider,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-node';
import { defineCache } from './core/definition.js';
import { Fleet, TOPOLOGIES, useFleet } from './testing/fleet.js';

const exporter = new InMemorySpanExporter();
const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
provider.register();
const tracer = provider.getTracer('test');
const user = defineCache<string>({ name: 'user', key: (id) => [id], fresh: '1m' });

let fleet: Fleet;
useFleet(TOPOLOGIES['one Redis'], (made) => (fleet = made));

async function spansOf(work: () => Promise<unknown>) {
  exporter.reset();
  await tracer.startActiveSpan('request', (span) => work().finally(() => span.end()));
  await fleet.settle();
  const spans = exporter.getFinishedSpans();
  expect(JSON.stringify(spans.map((s) => [s.name, s.attributes, s.events, s.status]))).not.toMatch(
    'secret',
  );
  return spans;
}

async function treeOf(work: () => Promise<unknown>) {
  const spans = await spansOf(work);
  const nameOf = (id?: string) => spans.find((span) => span.spanContext().spanId === id)?.name;
  return spans
    .filter(({ name }) => name !== 'request')
    .map(({ name, parentSpanContext }) => `${nameOf(parentSpanContext?.spanId)} > ${name}`)
    .sort();
}

test("a miss has a wait and a load, the loader's spans are inside that, and a hit has none", async () => {
  const { cache } = await fleet.pod({ tracer });
  const read = () => cache.getOrLoad(user, 'secret', () => (tracer.startSpan('query').end(), 1));
  expect(await treeOf(read)).toEqual([
    'cache.load user > query',
    'request > cache.load user',
    'request > cache.wait user',
  ]);
  expect(await treeOf(read)).toEqual([]);
});

test('a batch has one of each, with its number of keys', async () => {
  const { cache } = await fleet.pod({ tracer });
  await cache.set(user, 'secret 1', 1);
  const ids = ['secret 1', 'secret 2', 'secret 3'];
  const spans = await spansOf(() => cache.getOrLoadMany(user, ids, (missing) => missing));
  expect(spans.filter(({ name }) => name !== 'request')).toMatchObject([
    { name: 'cache.load user', attributes: { 'cache.name': 'user', 'cache.key_count': 2 } },
    { name: 'cache.wait user', attributes: { 'cache.key_count': 3 } },
  ]);
});

test('each change has one, with no key and no tag', async () => {
  const { cache } = await fleet.pod({ tracer });
  const changes = async () => {
    await cache.invalidate(user, 'secret');
    await cache.invalidateTag('secret');
    await cache.expireAll(user);
    await cache.set(user, 'secret', 'secret');
  };
  expect(await treeOf(changes)).toEqual([
    'request > cache.expire user',
    'request > cache.invalidate',
    'request > cache.invalidate user',
    'request > cache.set user',
  ]);
});

test("a failure gives the error's class, and not its message", async () => {
  const { cache } = await fleet.pod({ tracer });
  const load = () => Promise.reject(new RangeError('No user is called secret'));
  const [failed] = await spansOf(() => cache.getOrLoad(user, 'secret', load).catch(() => {}));
  expect(failed).toMatchObject({
    status: { code: SpanStatusCode.ERROR },
    attributes: { 'error.type': 'RangeError' },
  });
});
