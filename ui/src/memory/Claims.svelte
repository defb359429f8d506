<script lang="ts">
  import Bookmark from "@lucide/svelte/icons/bookmark";
  import Plus from "@lucide/svelte/icons/plus";
  import { api } from "../api";
  import Empty from "../components/Empty.svelte";
  import Loaded from "../components/Loaded.svelte";
  import SearchField from "../components/SearchField.svelte";
  import Section from "../components/Section.svelte";
  import TextDialog from "../components/TextDialog.svelte";
  import { query } from "../lib/query.svelte";
  import { changes } from "../shell/state.svelte";
  import ClaimRow from "./ClaimRow.svelte";

  const PAGE = 50;
  let search = $state("");
  let limit = $state(PAGE);
  let adding = $state(false);

  // One more than is shown tells whether there are more.
  const claims = query(
    () => [search.trim(), limit + 1, changes.memories],
    ([words, most]) => api.memories(words, 0, most),
  );
</script>

<Section title="Memories">
  {#snippet actions()}
    <SearchField label="Search memories" bind:value={search} />
    <button class="button" onclick={() => (adding = true)}><Plus />Add a memory</button>
  {/snippet}
  <Loaded query={claims}>
    {#snippet children(found)}
      {#if found.length > 0}
        <ul class="card ruled">
          {#each found.slice(0, limit) as claim (claim.id)}
            <ClaimRow {claim} onchange={() => claims.refresh()} />
          {/each}
        </ul>
        {#if found.length > limit}<button class="button" onclick={() => (limit += PAGE)}>
            Show more
          </button>{/if}
      {:else if search}
        <Empty icon={Bookmark} title="No memory matches">Try other words.</Empty>
      {:else}
        <Empty icon={Bookmark} title="Nothing remembered yet">
          With remembering on, what you say about yourself appears here, beside the words that it came from.
        </Empty>
      {/if}
    {/snippet}
  </Loaded>
</Section>
{#if adding}
  <TextDialog
    title="Add a memory"
    label="Say it as you would in a chat, such as “I am allergic to walnuts.”"
    onsave={(text) => api.add_memory(text).then(() => claims.refresh())}
    onclose={() => (adding = false)}
  />
{/if}
