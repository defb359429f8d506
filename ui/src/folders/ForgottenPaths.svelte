<script lang="ts">
  import { api } from "../api";
  import Alert from "../components/Alert.svelte";
  import FirstFew from "../components/FirstFew.svelte";
  import Section from "../components/Section.svelte";
  import { baseName } from "../lib/format";
  import { query } from "../lib/query.svelte";
  import { attempt } from "../lib/toasts.svelte";
  import { changes } from "../shell/state.svelte";

  const forgotten = query(() => [changes.library], api.list_forgotten_paths);
</script>

{#if forgotten.problem}<Alert message={forgotten.problem} />{/if}
{#if forgotten.value?.length}
  <Section
    title="Forgotten"
    hint="Files with these names, or with their content, are neither searched nor learned."
  >
    <FirstFew items={forgotten.value}>
      {#snippet row(path)}
        <span class="grow truncate" title={path}>{path}</span>
        <button
          class="button"
          aria-label="Let back in: {baseName(path)}"
          onclick={() => attempt(() => api.readmit_path(path))}
        >
          Let back in
        </button>
      {/snippet}
    </FirstFew>
  </Section>
{/if}
