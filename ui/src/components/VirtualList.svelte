<!-- @component A scrolling list of equally tall rows, of which only those in view exist. -->
<script lang="ts">
  import type { Snippet } from "svelte";

  interface Props {
    label: string;
    count: number;
    rowHeight: number;
    visibleRows: number;
    /** The first row that exists; the parent fetches around it. */
    first?: number;
    row: Snippet<[number]>;
  }
  let { label, count, rowHeight, visibleRows, first = $bindable(0), row }: Props = $props();

  const SPARE_ROWS = 6;
  const length = $derived(Math.max(0, Math.min(count - first, visibleRows + 2 * SPARE_ROWS)));
  const indices = $derived(Array.from({ length }, (_, offset) => first + offset));

  function follow({ currentTarget }: { currentTarget: HTMLElement }) {
    first = Math.max(0, Math.floor(currentTarget.scrollTop / rowHeight) - SPARE_ROWS);
  }
</script>

<!-- svelte-ignore a11y_no_noninteractive_tabindex (the keyboard must be able to scroll it) -->
<div
  role="group"
  aria-label={label}
  tabindex="0"
  style:max-height="{visibleRows * rowHeight}px"
  onscroll={follow}
>
  <ul style:height="{count * rowHeight}px">
    {#each indices as index (index)}
      <li
        aria-posinset={index + 1}
        aria-setsize={count}
        style:top="{index * rowHeight}px"
        style:height="{rowHeight}px"
      >
        {@render row(index)}
      </li>
    {/each}
  </ul>
</div>

<style>
  div {
    overflow-y: auto;
  }
  ul {
    position: relative;
  }
  li {
    position: absolute;
    inset-inline: 0;
  }
</style>
