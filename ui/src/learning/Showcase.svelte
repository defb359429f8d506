<script lang="ts">
  import { api } from "../api";
  import Loaded from "../components/Loaded.svelte";
  import Section from "../components/Section.svelte";
  import { query } from "../lib/query.svelte";
  import { originName } from "./history";

  const { snapshot }: { snapshot: string } = $props();
  // Derived, so that a refreshed history with the same snapshot does not run the model again.
  const id = $derived(snapshot);
  const showcase = query(
    () => [id],
    ([shown]) => api.showcase(shown),
  );

  /** A word that became this many nats more likely gets the full colour. */
  const FULL_NATS = 1;
  const strength = (gain: number) => `${Math.round(40 * Math.min(1, Math.abs(gain) / FULL_NATS))}%`;
</script>

<Section title="See it in your own words" hint="A passage of yours that the model was never trained on.">
  <figure class="card stack">
    <Loaded query={showcase} waiting="Reading the passage…">
      {#snippet children(passage)}
        {#if passage}
          <blockquote dir="auto">
            {#each passage.spans as { text, gain }, index (index)}<span
                class={{ worse: gain < 0 }}
                style:--strength={strength(gain)}
              >
                {text}
              </span>{/each}
          </blockquote>
          <figcaption class="row muted small">
            <span class="origin truncate">From {originName(passage.origin)}</span>
            <span class="key">Expected more</span>
            <span class="key worse">Expected less</span>
            than before learning
          </figcaption>
        {:else}
          <p class="muted">Your notes are still too few to hold a passage out.</p>
        {/if}
      {/snippet}
    </Loaded>
  </figure>
</Section>

<style>
  blockquote {
    font: 1rem/1.65 var(--serif);
    overflow-wrap: anywhere;
  }
  blockquote span,
  .key {
    --tint: var(--tint-good);
    white-space: pre-wrap;
    background: color-mix(in srgb, var(--tint) var(--strength), transparent);
  }
  :is(blockquote span, .key).worse {
    --tint: var(--tint-bad);
  }
  .origin {
    flex: auto;
  }
  figcaption {
    flex-wrap: wrap;
  }
  .key {
    --strength: 30%;
    padding-inline: 0.375rem;
    border-radius: 3px;
    color: var(--text);
  }
</style>
