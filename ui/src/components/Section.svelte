<script lang="ts">
  import type { Snippet } from "svelte";

  interface Props {
    title: string;
    hint?: string;
    actions?: Snippet;
    children: Snippet;
  }
  const { title, hint, actions, children }: Props = $props();
</script>

<section class="stack" aria-label={title}>
  <div class="row">
    <div class="grow">
      <h2>{title}</h2>
      {#if hint}<p class="muted small">{hint}</p>{/if}
    </div>
    {@render actions?.()}
  </div>
  {@render children()}
</section>
