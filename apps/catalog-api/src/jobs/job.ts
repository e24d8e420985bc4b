import { Interval } from '@nestjs/schedule';

type Run = (this: object) => void | Promise<void>;

/** A named `@Interval` that skips its turn while the last one is still running. */
export function Job(name: string, everyMs: number): MethodDecorator {
  const running = new WeakSet<object>();
  return (prototype, key, descriptor: PropertyDescriptor) => {
    const run = descriptor.value as Run;
    descriptor.value = async function (this: object): Promise<void> {
      if (running.has(this)) return;
      running.add(this);
      try {
        await run.call(this);
      } finally {
        running.delete(this);
      }
    };
    Interval(name, everyMs)(prototype, key, descriptor);
  };
}
