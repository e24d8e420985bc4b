/** @typedef {{ details: Record<string, { status: string, message?: string }> }} Health */

/** @type {Record<string, string | undefined>} */
const SERVERS = { postgres: 'Postgres', redis: 'Redis' };

/**
 * What the service's health check finds wrong. A proxy may keep that route private.
 * @param {AbortSignal} signal
 * @returns {Promise<string[]>}
 */
export async function ailments(signal) {
  try {
    /** @type {unknown} */
    const body = await (await fetch('health/ready', { cache: 'no-store', signal })).json();
    return Object.entries(/** @type {Health} */ (body).details).flatMap(([name, { message }]) =>
      message ? message.replace(/^It\b/, SERVERS[name] ?? 'It') : [],
    );
  } catch {
    return [];
  }
}

/**
 * The service's own words for an error. A proxy in front of it may have none.
 * @param {Response} response
 * @param {AbortSignal} signal
 */
export async function refusalOf(response, signal) {
  /** @type {unknown} */
  const body = await response.json().catch(() => signal.throwIfAborted());
  const { detail = '' } = /** @type {{ detail?: string }} */ (body ?? {});
  return `The service answered ${response.status}. ${detail}`.trim();
}
