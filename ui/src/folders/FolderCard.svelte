<script lang="ts">
  import Eraser from "@lucide/svelte/icons/eraser";
  import ListFilter from "@lucide/svelte/icons/list-filter";
  import Pause from "@lucide/svelte/icons/pause";
  import Play from "@lucide/svelte/icons/play";
  import Trash from "@lucide/svelte/icons/trash";
  import { api, type FolderOptions, type FolderView } from "../api";
  import IconButton from "../components/IconButton.svelte";
  import Progress from "../components/Progress.svelte";
  import TextDialog from "../components/TextDialog.svelte";
  import { forgetPath } from "../learning/forget";
  import { confirmAndErase } from "../lib/erasure";
  import { baseName, count, lines } from "../lib/format";
  import { attempt } from "../lib/toasts.svelte";
  import { folders } from "../shell/state.svelte";
  import FileList from "./FileList.svelte";
  import { describeProgress, STAGES } from "./progress";

  const { folder }: { folder: FolderView } = $props();
  const { path, options, progress } = $derived(folder);
  const name = $derived(baseName(path));
  let listing = $state<"all" | "skipped">();
  let ignoring = $state(false);

  async function change(changed: Partial<FolderOptions>) {
    await api.set_folder_options(path, { ...options, ...changed });
    await folders.refresh();
  }

  const remove = () =>
    confirmAndErase({ folder: path }, { title: `Remove ${name}?`, action: "Remove" }, () =>
      folders.refresh(),
    );
</script>

{#snippet toggle(which: typeof listing, label: string)}
  <button
    class="link small"
    aria-expanded={listing === which}
    onclick={() => (listing = listing === which ? undefined : which)}
  >
    {label}
  </button>
{/snippet}

<section class="card stack" aria-label={name}>
  <div class="row heading">
    <div class="grow">
      <div class="row">
        <h2 class="truncate">{name}</h2>
        {#if folder.state === "offline"}
          <span class="badge warning">Offline</span>
        {:else if folder.state === "paused"}
          <span class="badge">Paused</span>
        {:else if progress || folder.unembedded > 0}
          <span class="badge">{STAGES[progress?.stage ?? "embedding"]}</span>
        {:else}
          <span class="badge good">Watching</span>
        {/if}
      </div>
      <p class="muted small truncate" title={path}>{path}</p>
    </div>
    <IconButton
      icon={options.paused ? Play : Pause}
      label={options.paused ? "Resume" : "Pause"}
      onclick={() => attempt(() => change({ paused: !options.paused }))}
    />
    <IconButton icon={ListFilter} label="Files to leave out" onclick={() => (ignoring = true)} />
    <IconButton icon={Eraser} label="Remove folder and unlearn it" onclick={() => forgetPath(path)} />
    <IconButton icon={Trash} label="Remove folder" onclick={remove} />
  </div>
  {#if progress}
    <Progress label={STAGES[progress.stage]} done={progress.done} total={progress.total} />
    <p class="muted small figures">{describeProgress(progress)}</p>
  {:else if folder.state === "offline"}
    <p class="muted small">This folder cannot be found. Its index is kept until it returns.</p>
  {/if}
  <div class="row counts">
    {@render toggle("all", count(folder.indexed, "file"))}
    {#if folder.skipped > 0}{@render toggle("skipped", count(folder.skipped, "skipped", "skipped"))}{/if}
    <select
      class="field"
      aria-label="Use of {name}"
      value={options.learn}
      onchange={({ currentTarget }) => attempt(() => change({ learn: currentTarget.selectedIndex === 0 }))}
    >
      <option value={true}>Search and learn</option>
      <option value={false}>Search only</option>
    </select>
  </div>
  {#if listing}
    {#key listing}<FileList folder={path} onlySkipped={listing === "skipped"} />{/key}
  {/if}
</section>
{#if ignoring}
  <TextDialog
    title="Files to leave out of {name}"
    label="One pattern a line, as in .gitignore, such as drafts/ or *.log"
    value={options.ignore.join("\n")}
    multiline
    optional
    onsave={(text) => change({ ignore: lines(text) })}
    onclose={() => (ignoring = false)}
  />
{/if}

<style>
  section {
    gap: 0.5rem;
  }
  .heading {
    align-items: start;
    gap: 0.125rem;
  }
  .counts {
    gap: 1rem;
  }
  select {
    margin-inline-start: auto;
  }
</style>
