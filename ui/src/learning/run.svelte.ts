import { api } from "../api";
import { announce, attempt } from "../lib/toasts.svelte";

/** A run of tuning on the owner's feedback. It outlives its view, so the owner can go on chatting. */
class Run {
  running = $state(false);
  /** What came of each stage of the last run. */
  outcomes = $state.raw<string[]>([]);

  async start(): Promise<void> {
    this.running = true;
    this.outcomes = [];
    await attempt(async () => {
      const reports = await api.tune_on_feedback();
      this.outcomes = reports.map(({ reason }) => reason);
      const kept = reports.some(({ accepted }) => accepted);
      announce(kept ? "The tuned model is in use." : "Tuning ended, and the model was not changed.");
    });
    this.running = false;
  }
}

export const run = new Run();
