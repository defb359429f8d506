<script lang="ts">
  import Eraser from "@lucide/svelte/icons/eraser";
  import { api } from "../api";
  import IconButton from "../components/IconButton.svelte";
  import Loaded from "../components/Loaded.svelte";
  import VirtualList from "../components/VirtualList.svelte";
  import { forgetPath } from "../learning/forget";
  import { count } from "../lib/format";
  import { query } from "../lib/query.svelte";
  import { changes } from "../shell/state.svelte";

  const { folder, onlySkipped }: { folder: string; onlySkipped: boolean } = $props();

  // Three pages are held: the one in view and one on either side.
  const PAGE = 50;
  let first = $state(0);
  const offset = $derived(Math.max(0, Math.floor(first / PAGE) - 1) * PAGE);

  const pages = query(
    () => [offset, changes.library],
    async ([start]) => ({ start, ...(await api.folder_files(folder, onlySkipped, start, 3 * PAGE)) }),
  );
</script>

<Loaded query={pages}>
  {#snippet children({ start, total, files })}
    {#if total === 0}<p class="muted small">There are no files here.</p>{/if}
    <VirtualList label="Files" count={total} rowHeight={48} visibleRows={8} bind:first>
      {#snippet row(index)}
        {const file = $derived(files[index - start])}
        <div class="row small">
          {#if file}
            {const name = $derived(file.path.slice(folder.length + 1))}
            <div class="grow">
              <p class="truncate" title={name}>{name}</p>
              <p class="muted truncate detail" title={file.reason}>
                {file.reason ?? count(file.passages, "passage")}
              </p>
            </div>
            {#if file.state === "skipped"}
              <span class="badge warning">Skipped</span>
            {:else}
              <span class="badge">{file.state === "indexed" ? "Indexed" : "Indexing"}</span>
              <IconButton icon={Eraser} label="Forget {name}" onclick={() => forgetPath(file.path)} />
            {/if}
          {/if}
        </div>
      {/snippet}
    </VirtualList>
  {/snippet}
</Loaded>

<style>
  .row {
    height: 100%;
    padding-inline-end: 0.75rem;
    border-top: 1px solid var(--line);
    line-height: 1.35;
  }
  .detail {
    font-size: var(--tiny);
  }
</style>
