import { api, hasCode, type DownloadEvent } from "../api";
import { messageOf } from "../lib/toasts.svelte";

/** Getting a model ready. It outlives its view, so the owner can look elsewhere meanwhile. */
class Download {
  running = $state(false);
  /** The model that was cancelled or failed part of the way; what has arrived of it is kept. */
  interrupted = $state<string>();
  problem = $state<string>();
  progress = $state.raw<DownloadEvent>();
  secondsLeft = $state<number>();
  #since = { time: 0, bytes: 0 };

  /** Says whether the model, or without one a byte trunk, is now being served. */
  async start(model?: string, bits: number | null = null): Promise<boolean> {
    this.running = true;
    this.problem = this.progress = this.secondsLeft = undefined;
    try {
      await (model ? api.init({ model, bits }) : api.start_from_nothing());
      this.interrupted = undefined;
      return true;
    } catch (error) {
      if (this.progress) this.interrupted = model;
      if (!hasCode(error, "cancelled")) this.problem = messageOf(error);
      return false;
    } finally {
      this.running = false;
      this.progress = undefined;
    }
  }

  advance(event: DownloadEvent): void {
    const time = performance.now() / 1000;
    if (event.model !== this.progress?.model) this.#since = { time, bytes: event.done_bytes };
    const elapsed = time - this.#since.time;
    const pace = (event.done_bytes - this.#since.bytes) / elapsed;
    this.secondsLeft = elapsed > 2 && pace > 0 ? (event.total_bytes - event.done_bytes) / pace : undefined;
    this.progress = event;
  }
}

export const download = new Download();
