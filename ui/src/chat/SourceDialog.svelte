<script lang="ts">
  import { api, type Source } from "../api";
  import Alert from "../components/Alert.svelte";
  import Dialog from "../components/Dialog.svelte";
  import Marked from "../components/Marked.svelte";
  import { messageOf } from "../lib/toasts.svelte";
  import { session } from "./session.svelte";
  import { MEMORIES_CHAT, nameOf, placeOf } from "./source";

  const { source, onclose }: { source: Source; onclose: () => void } = $props();
  const { path, chat } = $derived(source);
  let problem = $state<string>();

  function leaveFor(destination: Promise<unknown>) {
    destination.then(onclose, (error) => (problem = messageOf(error)));
  }
</script>

<Dialog title={nameOf(source)} wide {onclose}>
  <p class="muted small">
    {[source.title, source.heading, placeOf(source), source.date].filter(Boolean).join(" · ")}
  </p>
  {#if source.text}
    <blockquote class="verbatim" dir="auto">
      <Marked text={source.text} part={source.supporting} />
    </blockquote>
  {:else}
    <p>This text has since been changed or removed, and Perennial keeps no copy of it.</p>
  {/if}
  {#if problem}<Alert message={problem} />{/if}
  {#snippet actions()}
    {#if path}
      <span class="grow truncate muted small" title={path}>{path}</span>
      <button class="button" onclick={() => leaveFor(api.reveal_source(path))}>Show in folder</button>
      <button class="button primary" onclick={() => leaveFor(api.open_source(path))}>Open file</button>
    {:else if chat && chat !== MEMORIES_CHAT}
      <button class="button primary" onclick={() => leaveFor(session.open(chat))}>Open that chat</button>
    {/if}
  {/snippet}
</Dialog>

<style>
  blockquote {
    padding: 1rem 1.125rem;
    border: 1px solid var(--line);
    border-radius: var(--radius);
    background: var(--canvas);
    font: 1rem/1.6 var(--serif);
  }
</style>
