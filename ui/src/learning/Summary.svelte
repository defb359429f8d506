<script lang="ts">
  import Undo from "@lucide/svelte/icons/undo-2";
  import { bytes, modelName, moment, rate, signed } from "../lib/format";
  import { learning } from "../shell/state.svelte";
  import { gainInWords, type Snapshot } from "./history";
  import { rollBack } from "./rollback";

  const { current, parent }: { current: Snapshot; parent?: Snapshot } = $props();
</script>

{#snippet figure(name: string, value: string, note: string)}
  <div>
    <dt class="muted small">{name}</dt>
    <dd class="figures"><strong>{value}</strong></dd>
    <dd class="muted note">{note}</dd>
  </div>
{/snippet}

<section class="card stack" aria-label="In use">
  <div class="row">
    <div class="grow">
      <p class="muted small truncate">
        In use: {current.title} · {parent ? moment(current.time) : modelName(current.model)}
      </p>
      <h2>{parent ? gainInWords(current) : "Nothing learned yet"}</h2>
      <p class="muted small">
        {parent
          ? `Compared with “${parent.title}”, on held-out ${current.tuning ? "examples" : "text"}.`
          : "Once it has read some of your writing, you will see here what it gained."}
      </p>
    </div>
    {#if parent?.retained}
      <button class="button" onclick={() => rollBack(current, parent)}><Undo />Roll back</button>
    {/if}
  </div>
  {#if learning.value}
    <dl>
      {@render figure(
        "Gain",
        current.gain === null || current.tuning ? "–" : signed(current.gain),
        "nats per byte",
      )}
      {@render figure(
        "Drift",
        current.drift === null ? "–" : signed(current.drift),
        current.tuning ? "from tuning" : `limit ${learning.value.drift_budget}`,
      )}
      {@render figure("Rate", rate(learning.value.rate), "in use now")}
      {@render figure("Read", bytes(learning.value.bytes_read), "with replay")}
      {@render figure("On disk", bytes(learning.value.disk_bytes), "snapshots")}
    </dl>
  {/if}
</section>

<style>
  h2 {
    margin-block: 0.125rem;
    font: 540 1.5rem/1.25 var(--serif);
  }
  dl {
    display: grid;
    grid-template-columns: repeat(auto-fit, minmax(4.625rem, 1fr));
    gap: 0.75rem 0.375rem;
    padding-top: 0.75rem;
    border-top: 1px solid var(--line);
  }
  strong {
    font-size: 1.0625rem;
    font-weight: 550;
  }
  .note {
    font-size: var(--tiny);
  }
</style>
