<!-- @component A card that lists the first few of many things, and more on request. -->
<script lang="ts" generics="T">
  import type { Snippet } from "svelte";

  const { items, row }: { items: T[]; row: Snippet<[T]> } = $props();
  let limit = $state(5);
</script>

<ul class="card ruled">
  {#each items.slice(0, limit) as item, index (index)}<li class="row">{@render row(item)}</li>{/each}
</ul>
{#if items.length > limit}<button class="button" onclick={() => (limit *= 5)}>Show more</button>{/if}
