<script lang="ts">
  import type { Snippet } from "svelte";

  const { title, lead, children }: { title: string; lead: string; children: Snippet } = $props();
</script>

<div class="scroller">
  <div class="page">
    <header>
      <!-- Focus follows navigation, so that a screen reader names the new view and Tab goes on from it. -->
      <h1 tabindex="-1" {@attach (heading) => heading.focus()}>{title}</h1>
      <p class="muted">{lead}</p>
    </header>
    {@render children()}
  </div>
</div>

<style>
  .scroller {
    position: relative;
    height: 100%;
    overflow-y: auto;
  }
  .page {
    display: flex;
    flex-direction: column;
    gap: 1.75rem;
    max-width: 56rem;
    margin-inline: auto;
    padding: 2rem clamp(1.25rem, 4vw, 2.5rem) 4rem;
  }
  h1 {
    margin-bottom: 0.25rem;
  }
</style>
