<script lang="ts">
  import { api, type TuningOffer } from "../api";
  import Loaded from "../components/Loaded.svelte";
  import Progress from "../components/Progress.svelte";
  import Section from "../components/Section.svelte";
  import { count, duration } from "../lib/format";
  import { query } from "../lib/query.svelte";
  import { attempt } from "../lib/toasts.svelte";
  import { learning } from "../shell/state.svelte";
  import { run } from "./run.svelte";

  const { snapshot }: { snapshot: string } = $props();
  // Derived, since the estimate times the model, and a refreshed history is no reason to do that again.
  const id = $derived(snapshot);
  const offer = query(() => [id], api.tuning_offer);
  const activity = $derived(learning.value?.activity);

  function describe({ examples, pairs, new_examples }: TuningOffer): string {
    const corrected = pairs > 0 ? `, ${pairs} of them corrected by you` : "";
    const fresh = new_examples === 0 ? " None is new since the last tuning." : "";
    return `${count(examples, "reply", "replies")} to learn from${corrected}.${fresh}`;
  }
</script>

<Section
  title="Teach it how to answer"
  hint="Tuning learns from the replies that you marked as good or corrected. It runs only when you ask."
>
  <div class="card stack">
    {#if run.running}
      <div class="row">
        <div class="grow stack">
          {#if activity?.kind === "tuning" || activity?.kind === "checking"}
            {const label = $derived(activity.kind === "tuning" ? "Tuning" : "Checking the result")}
            <p>{label}…</p>
            <Progress {label} done={activity.done} total={activity.total} />
          {:else}
            <p>Getting ready…</p>
          {/if}
        </div>
        <button class="button" onclick={() => attempt(api.stop_tuning)}>Stop tuning</button>
      </div>
    {:else}
      <Loaded query={offer} waiting="Looking at your feedback…">
        {#snippet children(found)}
          <div class="row">
            <div class="grow">
              <p>{found.examples > 0 ? describe(found) : "No replies to learn from yet."}</p>
              <p class="muted small">
                {found.unavailable ??
                  `Takes ${duration(found.seconds ?? 0)}. The result is checked, and can be rolled back.`}
              </p>
            </div>
            <button class="button" disabled={!!found.unavailable} onclick={() => run.start()}>
              Tune now
            </button>
          </div>
        {/snippet}
      </Loaded>
      {#each run.outcomes as outcome, index (index)}<p class="quotation small verbatim">{outcome}</p>{/each}
    {/if}
  </div>
</Section>

<style>
  .row {
    gap: 1.5rem;
  }
  .row .stack {
    gap: 0.375rem;
  }
</style>
