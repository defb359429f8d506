<script lang="ts">
  import { api } from "../api";
  import Alert from "../components/Alert.svelte";
  import Loaded from "../components/Loaded.svelte";
  import { bytes, isByteModel, modelName } from "../lib/format";
  import { query } from "../lib/query.svelte";
  import { refreshAll, status } from "../shell/state.svelte";
  import { download } from "./download.svelte";
  import DownloadProgress from "./DownloadProgress.svelte";
  import OwnModel from "./OwnModel.svelte";

  const BYTE = Symbol("the byte trunk");
  const TYPED = Symbol("a model that the owner names");
  /** Otherwise a model's name. */
  type Option = string | symbol;

  const served = $derived(status.value?.model);
  const choices = query(
    () => [served],
    async () => {
      const offers = await api.model_choices();
      const used = new Set((await api.snapshots()).map(({ model }) => model));
      const isOwn = (name: string) => !isByteModel(name) && offers.every(({ model }) => model !== name);
      return { offers, own: [...used].filter(isOwn) };
    },
  );
  let picked = $state<Option>();
  let typed = $state("");
  let bits = $state<number | null>(null);

  const inUse = $derived(served && isByteModel(served) ? BYTE : served);
  const recommended = $derived(choices.value?.offers.find((offer) => offer.recommended)?.model);
  const selected = $derived(picked ?? inUse ?? recommended);
  const model = $derived(
    selected === TYPED ? typed.trim() : typeof selected === "string" ? selected : undefined,
  );
  const changes = $derived(selected === TYPED ? model !== "" : selected !== inUse);
  const action = $derived.by(() => {
    if (model && download.interrupted === model) return "Resume";
    const offer = choices.value?.offers.find((offer) => offer.model === model);
    return offer && !offer.downloaded ? "Download and use" : "Use this model";
  });

  async function submit(event: Event) {
    event.preventDefault();
    if (!(await download.start(model, selected === TYPED ? bits : null))) return;
    await refreshAll();
    picked = undefined;
  }
</script>

{#snippet option(value: Option, title: string, description: string, sizes: string[] = [])}
  <label>
    <input type="radio" name="model" checked={selected === value} onchange={() => (picked = value)} />
    <span class="grow">
      <strong>{title}</strong>
      {#if value === inUse}
        <span class="badge good">In use</span>
      {:else if value === recommended}
        <span class="badge">Recommended</span>
      {/if}
      <span class="line muted small verbatim">{description}</span>
    </span>
    <span class="sizes muted small figures">
      {#each sizes as size (size)}<span class="line">{size}</span>{/each}
    </span>
  </label>
{/snippet}

<Loaded query={choices}>
  {#snippet children({ offers, own })}
    <form class="stack" onsubmit={submit}>
      <fieldset class="card ruled" aria-label="Model" disabled={download.running}>
        {#each offers as { light, model, downloaded, download_bytes, memory_bytes } (light)}
          {@render option(
            model,
            light ? "Light" : "Standard",
            `${light ? "Quicker" : "Better answers"} · ${modelName(model)}`,
            [
              downloaded ? "Downloaded" : `${bytes(download_bytes)} download`,
              `${bytes(memory_bytes)} of memory`,
            ],
          )}
        {/each}
        {#each own as name (name)}{@render option(name, modelName(name), name)}{/each}
        {@render option(BYTE, "Start from nothing", "Learns only from you, and babbles at first", [
          "No download",
        ])}
        <div class="stack">
          {@render option(TYPED, "Another model", "A Llama, Qwen3 or Gemma 4 chat model")}
          {#if selected === TYPED}<OwnModel bind:model={typed} bind:bits />{/if}
        </div>
      </fieldset>
      {#if download.running}
        <DownloadProgress />
      {:else}
        {#if download.problem}<Alert message={download.problem} />{/if}
        <button class={["button primary", { large: !served }]} disabled={!changes}>{action}</button>
      {/if}
    </form>
  {/snippet}
</Loaded>

<style>
  fieldset {
    min-width: 0;
  }
  fieldset:disabled {
    opacity: 1;
  }
  label {
    display: flex;
    align-items: center;
    gap: 0.75rem;
    cursor: pointer;
  }
  [type="radio"] {
    flex: none;
    width: 1rem;
    height: 1rem;
    margin: 0;
    border: 1.5px solid var(--muted);
    border-radius: 50%;
    appearance: none;
  }
  [type="radio"]:checked {
    border: 5px solid var(--accent);
  }
  .badge {
    margin-inline-start: 0.25rem;
  }
  .line {
    display: block;
  }
  .sizes {
    text-align: end;
    white-space: nowrap;
  }
  button {
    align-self: end;
  }
</style>
