import type { Notice } from '../core/store.js';
import type { BackingStore } from '../stores/backing-store.js';
import { Gate } from './gate.js';

const CALLS = [
  'get',
  'confirm',
  'lock',
  'renew',
  'save',
  'release',
  'change',
  'takeTurn',
  'endTurn',
];

export interface Faults {
  /** Every call fails. */
  down: boolean;
  /** Broadcasts are lost. */
  deaf: boolean;
  /** Calls that have been sent and not yet answered, those at a gate aside. */
  pending: number;
  readonly calls: string[];
  readonly heard: Notice[];
  /** The next such call runs in Redis at once, but its reply waits at the gate. */
  delayReply(call: string): Gate;
  /** The next such call waits at the gate before it reaches Redis. */
  delayRequest(call: string): Gate;
  /** The next such call runs in Redis, but its caller sees a timeout. */
  loseReply(call: string): void;
  /** The next change that is not a resend fails at once, and never reaches Redis. */
  failNextChange(): void;
  /** Whether such a call is waiting at a gate. */
  isHolding(call: string): boolean;
}

/** Puts an unreliable network between a cache and its real store. */
export function faultyStore(store: BackingStore): { store: BackingStore; faults: Faults } {
  const gates = new Map<string, Gate>();
  const losing = new Set<string>();
  const changesSent = new WeakSet<object>();
  let failsChange = false;
  const held: string[] = [];
  const arm = (name: string) => gates.set(name, new Gate()).get(name)!;
  const pass = (name: string) => {
    const gate = gates.get(name);
    gates.delete(name);
    if (gate) held.push(name);
    return gate?.pass().then(() => held.splice(held.indexOf(name), 1));
  };
  const faults: Faults = {
    down: false,
    deaf: false,
    pending: 0,
    calls: [],
    heard: [],
    delayReply: (call) => arm(`${call} reply`),
    delayRequest: (call) => arm(`${call} request`),
    loseReply: (call) => void losing.add(call),
    failNextChange: () => void (failsChange = true),
    isHolding: (call) => held.some((name) => name.startsWith(call)),
  };

  const call = async (name: string, args: unknown[]) => {
    faults.calls.push(name);
    if (name === 'change' && !changesSent.has(args[0] as object)) {
      changesSent.add(args[0] as object);
      const fails = failsChange;
      failsChange = false;
      if (fails) throw new Error('The network is down.');
    }
    await pass(`${name} request`);
    if (faults.down) throw new Error('The network is down.');
    faults.pending++;
    const reply = await (store as any)[name](...args).finally(() => faults.pending--);
    if (losing.delete(name)) throw new Error('Redis did not answer in time.');
    await pass(`${name} reply`);
    return reply;
  };
  const open = (onNotice: (notice: Notice) => void) =>
    store.open((notice) => {
      if (faults.deaf || faults.down) return;
      faults.heard.push(notice);
      onNotice(notice);
    });

  const proxy = new Proxy(store, {
    get(target, name: string) {
      if (name === 'open') return open;
      if (CALLS.includes(name)) return (...args: unknown[]) => call(name, args);
      const member = (target as any)[name];
      return typeof member === 'function' ? member.bind(target) : member;
    },
  });
  return { store: proxy, faults };
}
