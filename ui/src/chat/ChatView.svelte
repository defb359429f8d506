<script lang="ts">
  import EyeOff from "@lucide/svelte/icons/eye-off";
  import ChatActions from "./ChatActions.svelte";
  import Composer from "./Composer.svelte";
  import { session } from "./session.svelte";
  import Transcript from "./Transcript.svelte";
  import Welcome from "./Welcome.svelte";

  const chat = $derived(session.conversation?.chat);
  const messages = $derived(session.conversation?.messages ?? []);
  const pending = $derived(session.pending?.chat === (session.id ?? "") ? session.pending : undefined);
</script>

<div class="chat">
  <header class="row">
    <h1 class="grow truncate">{session.private ? "Private chat" : chat?.title || "New chat"}</h1>
    {#if session.private}
      <span class="row muted small"><EyeOff />Not saved, remembered or learned</span>
    {:else if chat && messages.length > 0}
      <ChatActions {chat} />
    {/if}
  </header>
  {#key session.visit}
    {#if messages.length > 0 || pending || session.problem}
      <Transcript {messages} {pending} />
    {:else}
      <Welcome />
    {/if}
    <Composer />
  {/key}
</div>

<style>
  .chat {
    --column: 46rem;
    display: grid;
    grid-template: auto minmax(0, 1fr) auto / minmax(0, 1fr);
    height: 100%;
  }
  header {
    gap: 0.25rem;
    height: 3.25rem;
    padding: 0 1rem 0 1.5rem;
    border-bottom: 1px solid var(--line);
  }
  h1 {
    font: 550 0.875rem var(--sans);
    letter-spacing: 0;
  }
</style>
