<!-- @component Two snapshots continue the same sentence, or answer the same question. -->
<script lang="ts">
  import { api } from "../api";
  import Alert from "../components/Alert.svelte";
  import Section from "../components/Section.svelte";
  import Waiting from "../components/Waiting.svelte";
  import { signed } from "../lib/format";
  import { messageOf } from "../lib/toasts.svelte";
  import Markdown from "../markdown/Markdown.svelte";
  import type { Snapshot } from "./history";

  const { snapshots, current }: { snapshots: Snapshot[]; current: Snapshot } = $props();

  let typed = $state("");
  let opening = $state("");
  const picked = $state<(string | undefined)[]>([]);
  let results = $state.raw<Record<string, Promise<string>>>({});

  const sides = $derived(
    [snapshots[0], current.parent ? current : snapshots.at(-1)].map(
      (usual, side) => snapshots.find(({ id }) => id === picked[side]) ?? usual ?? current,
    ),
  );

  function compare(shownOpening: string, write: (snapshot: string) => Promise<string>) {
    opening = shownOpening;
    results = Object.fromEntries([...new Set(sides.map(({ id }) => id))].map((id) => [id, write(id)]));
  }

  function continueText(event: Event) {
    event.preventDefault();
    compare(typed.trim(), async (snapshot) => `${await api.continue_text(snapshot, typed.trim())}…`);
  }

  const ask = () => compare("", async (snapshot) => (await api.ask_snapshot(snapshot, typed)).text);
</script>

<Section
  title="Before and after"
  hint="See how two snapshots go on from the start of a sentence, or answer a question."
>
  <form class="card stack" onsubmit={continueText}>
    <div class="row">
      <input
        class="field grow"
        aria-label="Start of a sentence, or a question"
        placeholder="The start of a sentence, or a question"
        bind:value={typed}
      />
      <button class="button" disabled={!typed.trim()}>Continue</button>
      <button type="button" class="button" disabled={!typed.trim()} onclick={ask}>Answer</button>
    </div>
    <div class="sides">
      {#each sides as snapshot, side (side)}
        {const result = $derived(results[snapshot.id])}
        <div class="stack">
          <div class="row">
            <select
              class="field truncate"
              aria-label={side === 0 ? "Before" : "After"}
              value={snapshot.id}
              onchange={({ currentTarget }) => (picked[side] = currentTarget.value)}
            >
              {#each snapshots as { id, title } (id)}<option value={id}>{title}</option>{/each}
            </select>
            {#if snapshot.drift !== null}<span class="muted small figures truncate">
                drift {signed(snapshot.drift)}
              </span>{/if}
          </div>
          {#if result}
            {#await result}
              <Waiting label="Writing…" />
            {:then text}
              {#if opening}
                <output class="verbatim"><span class="muted">{opening}</span>{text}</output>
              {:else}
                <output><Markdown {text} /></output>
              {/if}
            {:catch error}
              <Alert message={messageOf(error)} />
            {/await}
          {/if}
        </div>
      {/each}
    </div>
  </form>
</Section>

<style>
  .sides {
    display: grid;
    grid-template-columns: repeat(2, minmax(0, 1fr));
    gap: 1.5rem;
  }
  output {
    font: 1rem/1.55 var(--serif);
  }
</style>
