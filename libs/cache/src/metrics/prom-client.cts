/** prom-client is an optional peer, so it is loaded at its first use. */
export function loadPromClient(): typeof import('prom-client') {
  return require('prom-client') as typeof import('prom-client');
}
