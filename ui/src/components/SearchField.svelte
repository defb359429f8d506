<script lang="ts">
  import Search from "@lucide/svelte/icons/search";

  let { label, value = $bindable(), id }: { label: string; value: string; id?: string } = $props();
</script>

<div>
  <Search />
  <input {id} class="field" type="search" aria-label={label} placeholder={label} bind:value />
</div>

<style>
  div {
    position: relative;
    display: flex;
    align-items: center;
    color: var(--muted);
  }
  div > :global(svg) {
    position: absolute;
    inset-inline-start: 0.625rem;
  }
  input {
    width: 100%;
    padding-inline-start: 2.125rem;
    border-color: var(--line);
    appearance: none;
    color: var(--text);
    font-size: var(--small);
  }
</style>
