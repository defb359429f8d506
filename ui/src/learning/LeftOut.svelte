<!-- @component Where the weights and the owner's files disagree: read but deleted, or present but set aside. -->
<script lang="ts">
  import { api } from "../api";
  import Alert from "../components/Alert.svelte";
  import FirstFew from "../components/FirstFew.svelte";
  import Section from "../components/Section.svelte";
  import { baseName, count } from "../lib/format";
  import { query } from "../lib/query.svelte";
  import { changes } from "../shell/state.svelte";
  import { forgetChat, forgetPath } from "./forget";
  import { chatOf } from "./history";

  const gone = query(() => [changes.history, changes.library], api.learned_but_gone);
  const aside = query(() => [changes.history], api.set_aside_sources);
  const problem = $derived(gone.problem ?? aside.problem);
  const files = $derived([
    ...Map.groupBy(aside.value?.filter(({ origin }) => !chatOf(origin)) ?? [], ({ origin }) => origin),
  ]);
</script>

{#if problem}<Alert message={problem} />{/if}
{#if gone.value?.length}
  <Section
    title="Deleted, but still learned"
    hint="The model has read, or a reply quotes, {count(
      gone.value.length,
      'source',
    )} that you have since removed."
  >
    <FirstFew items={gone.value}>
      {#snippet row(target)}
        {const name = $derived("path" in target ? baseName(target.path) : "A deleted chat")}
        <span class="grow truncate">{name}</span>
        <button
          class="button"
          aria-label="Forget {name}"
          onclick={() => ("path" in target ? forgetPath(target.path) : forgetChat(target.chat, name))}
        >
          Forget…
        </button>
      {/snippet}
    </FirstFew>
  </Section>
{/if}
{#if files.length > 0}
  <Section
    title="Set aside"
    hint="Background learning leaves out {count(files.length, 'file')}. Search still finds them."
  >
    <FirstFew items={files}>
      {#snippet row([path, [first]])}
        <div class="grow">
          <p class="truncate" title={path}>{baseName(path)}</p>
          <p class="muted small verbatim">{first?.reason}</p>
        </div>
      {/snippet}
    </FirstFew>
  </Section>
{/if}
