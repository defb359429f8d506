<script lang="ts">
  import type { Component, Snippet } from "svelte";

  const { icon: Icon, title, children }: { icon: Component; title: string; children: Snippet } = $props();
</script>

<div class="card empty">
  <span><Icon /></span>
  <p><strong>{title}</strong></p>
  <p class="muted">{@render children()}</p>
</div>

<style>
  .empty {
    display: grid;
    justify-items: center;
    gap: 0.25rem;
    padding: 2.25rem 1.5rem;
    text-align: center;
  }
  span {
    display: flex;
    margin-bottom: 0.375rem;
    padding: 0.625rem;
    border-radius: 50%;
    background: var(--accent-soft);
    color: var(--accent);
  }
  p {
    max-width: 28rem;
  }
</style>
