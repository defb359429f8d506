import { messageOf } from "./toasts.svelte";

/**
 * A value fetched from the assistant. The last one stays while the next is on its way, and a burst of
 * refreshes costs at most one more request, so events can call `refresh` as often as they like.
 */
export class Query<T> {
  value = $state.raw<T>();
  problem = $state<string>();
  #fetch: () => Promise<T>;
  #running?: Promise<void>;
  #stale = false;

  constructor(fetch: () => Promise<T>) {
    this.#fetch = fetch;
  }

  /** Resolves once the value is at least as new as this call. */
  refresh(): Promise<void> {
    this.#stale = true;
    return (this.#running ??= this.#fetchWhileStale());
  }

  /** Fetches in a new way from now on. */
  replace(fetch: () => Promise<T>): Promise<void> {
    this.#fetch = fetch;
    return this.refresh();
  }

  async #fetchWhileStale(): Promise<void> {
    while (this.#stale) {
      this.#stale = false;
      try {
        this.value = await this.#fetch();
        this.problem = undefined;
      } catch (error) {
        this.problem = messageOf(error);
      }
    }
    this.#running = undefined;
  }
}

/** A query that lives as long as its component, and is fetched again whenever `inputs` change. */
export function query<const Inputs, T>(
  inputs: () => Inputs,
  fetch: (inputs: Inputs) => Promise<T>,
): Query<T> {
  const result = new Query(() => fetch(inputs()));
  $effect(() => {
    const current = inputs();
    result.replace(() => fetch(current));
  });
  return result;
}
