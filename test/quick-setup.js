import { ensureInstalled, PGREP, POSTGRES, REDIS } from '#local-stack';

/** The quick tests need no browser, proxy or Prometheus. */
export default function setUp() {
  return ensureInstalled([POSTGRES, REDIS, PGREP]);
}
