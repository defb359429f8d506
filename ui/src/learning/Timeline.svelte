<script lang="ts">
  import Pencil from "@lucide/svelte/icons/pencil";
  import Pin from "@lucide/svelte/icons/pin";
  import { api, type Rejection } from "../api";
  import IconButton from "../components/IconButton.svelte";
  import Section from "../components/Section.svelte";
  import TextDialog from "../components/TextDialog.svelte";
  import { modelName, moment, rate, signed } from "../lib/format";
  import { attempt } from "../lib/toasts.svelte";
  import { gainInWords, type Snapshot } from "./history";
  import { rollBack } from "./rollback";
  import SourcesRead from "./SourcesRead.svelte";

  interface Props {
    snapshots: Snapshot[];
    rejections: Rejection[];
    current: Snapshot;
  }
  const { snapshots, rejections, current }: Props = $props();

  const PAGE = 15;
  let limit = $state(PAGE);
  let naming = $state.raw<Snapshot>();
  const entries = $derived(
    [...snapshots, ...rejections].sort((a, b) => Date.parse(a.time) - Date.parse(b.time)).reverse(),
  );

  function figures(snapshot: Snapshot): string {
    const measured = (name: string, value: number | null, error: number | null) =>
      value !== null && `${name} ${signed(value)} ± ${(error ?? 0).toFixed(4)}`;
    return [
      !snapshot.tuning && measured("gain", snapshot.gain, snapshot.gain_error),
      measured("drift", snapshot.drift, snapshot.drift_error),
      snapshot.rate !== null && `rate ${rate(snapshot.rate)}`,
    ]
      .filter(Boolean)
      .join(" · ");
  }
</script>

{#snippet saved(snapshot: Snapshot)}
  {const { id, title, name, pinned, in_effect } = $derived(snapshot)}
  <li aria-label={title}>
    <span class={["dot", { kept: in_effect }]}></span>
    <div class="grow">
      <p class="row heading">
        <strong class="truncate">{title}</strong>
        <span class="muted small">{moment(snapshot.time)}</span>
        {#if snapshot.tuning}<span class="badge">Tuned</span>{/if}
        {#if snapshot.current}
          <span class="badge good">In use</span>
        {:else if snapshot.model !== current.model}
          <span class="badge">{modelName(snapshot.model)}</span>
        {:else if !in_effect}
          <span class="badge">Rolled back</span>
        {/if}
      </p>
      {#if snapshot.parent}
        <p class="small">{gainInWords(snapshot)}.</p>
        <p class="muted small figures">{figures(snapshot)}</p>
        {#if snapshot.sources.length > 0}<SourcesRead {snapshot} />{/if}
      {:else}
        <p class="muted small">{modelName(snapshot.model)}, untouched.</p>
      {/if}
    </div>
    <div class="row actions">
      {#if snapshot.retained}
        <IconButton icon={Pencil} label="Name this snapshot" onclick={() => (naming = snapshot)} />
        <IconButton
          icon={Pin}
          label="Pin, to keep it whatever the disk budget"
          pressed={pinned}
          onclick={() => attempt(() => api.label_snapshot(id, name, !pinned))}
        />
        {#if !snapshot.current}
          <button class="button" onclick={() => rollBack(current, snapshot)}>
            {in_effect ? "Roll back to this" : "Use this"}
          </button>
        {/if}
      {:else}
        <span class="badge">Dropped to save space</span>
      {/if}
    </div>
  </li>
{/snippet}

<Section title="History">
  <ol class="card ruled">
    {#each entries.slice(0, limit) as entry, index ("id" in entry ? entry.id : index)}
      {#if "id" in entry}
        {@render saved(entry)}
      {:else}
        <li aria-label="Rejected">
          <span class="dot rejected"></span>
          <div class="grow">
            <p class="row heading">
              <strong>{entry.verdict.tuning ? "Tuning rejected" : "Rejected"} by the gate</strong>
              <span class="muted small">{moment(entry.time)}</span>
            </p>
            <p class="small verbatim">{entry.verdict.reason}</p>
            <p class="muted small figures">The model was not changed · rate {rate(entry.verdict.rate)}</p>
          </div>
        </li>
      {/if}
    {/each}
  </ol>
  {#if entries.length > limit}<button class="button" onclick={() => (limit += 4 * PAGE)}>
      Show earlier
    </button>{/if}
</Section>
{#if naming}
  {const { id, name, pinned } = $derived(naming)}
  <TextDialog
    title="Name this snapshot"
    label="Name"
    value={name ?? ""}
    optional
    onsave={(text) => api.label_snapshot(id, text, pinned)}
    onclose={() => (naming = undefined)}
  />
{/if}

<style>
  li {
    display: flex;
    align-items: start;
    gap: 0.75rem;
  }
  .heading {
    flex-wrap: wrap;
    row-gap: 0;
  }
  .dot {
    flex: none;
    width: 0.625rem;
    height: 0.625rem;
    margin-top: 0.35rem;
    border: 1.5px solid var(--muted);
    border-radius: 50%;
  }
  .kept {
    border: 0;
    background: var(--accent);
  }
  .rejected {
    border: 0;
    background: var(--warning);
  }
  .actions {
    gap: 0.125rem;
  }
  .actions button {
    margin-inline-start: 0.375rem;
  }
</style>
