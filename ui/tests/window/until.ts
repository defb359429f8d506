import { setTimeout as sleep } from "node:timers/promises";
import { inspect, isDeepStrictEqual } from "node:util";

/** Only ends a wait that would otherwise never end. PATIENCE_MS shortens it while a test is being written. */
const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 300_000);
const PAUSE_MS = 100;

/** Tries until the result is truthy. The page may be redrawn under any attempt, so errors are tried again too. */
export async function until<T>(what: string, attempt: () => T | Promise<T>): Promise<NonNullable<T>> {
  let cause: unknown;
  // Tries are counted and not timed, so a slower machine gets longer, and one that was suspended loses nothing.
  for (let left = PATIENCE_MS / PAUSE_MS; left > 0; left--) {
    try {
      const result = await attempt();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    await sleep(PAUSE_MS);
  }
  throw new Error(`Gave up waiting for ${what}`, { cause });
}

/** Waits for a value, and on giving up says what it was instead. */
export async function becomes<T>(what: string, read: () => T | Promise<T>, wanted: T): Promise<void> {
  await until(`${what} to be ${inspect(wanted)}`, async () => {
    const value = await read();
    if (!isDeepStrictEqual(value, wanted)) throw new Error(`It was ${inspect(value)}`);
    return true;
  });
}
