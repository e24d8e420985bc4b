import {
  ensureInstalled,
  NGINX,
  OPENSSL,
  PGBOUNCER,
  PGREP,
  POSTGRES,
  PROMTOOL,
  REDIS,
} from '#local-stack';

const CHROMIUM = {
  name: 'Chromium',
  command: 'chromium',
  packages: { apt: 'chromium', brew: 'chromium' },
};

/** Every suite starts servers of its own, so their programs are all that the tests need. */
export default function setUp() {
  return ensureInstalled([POSTGRES, REDIS, PGBOUNCER, OPENSSL, PGREP, PROMTOOL, NGINX, CHROMIUM]);
}
