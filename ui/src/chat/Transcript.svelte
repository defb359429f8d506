<script lang="ts">
  import { tick } from "svelte";
  import type { Message } from "../api";
  import Alert from "../components/Alert.svelte";
  import Waiting from "../components/Waiting.svelte";
  import Markdown from "../markdown/Markdown.svelte";
  import Bubble from "./Bubble.svelte";
  import Question from "./Question.svelte";
  import Reply from "./Reply.svelte";
  import { session, type Pending } from "./session.svelte";
  import Thinking from "./Thinking.svelte";

  const { messages, pending }: { messages: Message[]; pending?: Pending } = $props();

  // A long chat is put on the page from its end, a page at a time, as the owner scrolls back.
  const PAGE = 30;
  const NEAR_PIXELS = 48;
  let pages = $state(1);
  let scroller: HTMLElement;
  let column: HTMLElement;
  let following = true;
  let lastTop = 0;

  const settled = $derived(pending ? messages.slice(0, pending.after) : messages);
  const shown = $derived(settled.slice(-pages * PAGE));
  const last = $derived(messages.at(-1));

  $effect(() => {
    if (pending) following = true;
  });

  $effect(() => {
    const observer = new ResizeObserver(() => {
      if (!following) return;
      scroller.scrollTop = scroller.scrollHeight;
      lastTop = scroller.scrollTop;
    });
    observer.observe(column);
    observer.observe(scroller);
    return () => observer.disconnect();
  });

  function onscroll() {
    const { scrollTop, scrollHeight, clientHeight } = scroller;
    // Only a move upwards lets go of the end: text may have arrived since the last jump to it.
    following = scrollHeight - scrollTop - clientHeight < NEAR_PIXELS || (following && scrollTop >= lastTop);
    lastTop = scrollTop;
    if (scrollTop < clientHeight && !following) showEarlier();
  }

  async function showEarlier() {
    if (shown.length === settled.length) return;
    const fromEnd = scroller.scrollHeight - scroller.scrollTop;
    pages++;
    await tick();
    scroller.scrollTop = scroller.scrollHeight - fromEnd;
  }
</script>

<!-- svelte-ignore a11y_no_noninteractive_tabindex (the keyboard must be able to scroll it) -->
<div class="scroller" role="region" aria-label="Messages" tabindex="0" bind:this={scroller} {onscroll}>
  <div class="column" bind:this={column}>
    {#if shown.length < settled.length}
      <button class="button" onclick={showEarlier}>Show earlier messages</button>
    {/if}
    {#each shown as message (message.id)}
      {#if message.role === "user"}<Question {message} />{:else}<Reply {message} />{/if}
    {/each}
    {#if pending}
      {#if pending.question}<div class="asked"><Bubble text={pending.question} /></div>{/if}
      <article class="stack" aria-label="Perennial" aria-busy="true">
        {#if pending.thinking}<Thinking text={pending.thinking} ongoing={!pending.text} />{/if}
        {#if pending.text}
          <Markdown text={pending.text} />
        {:else if pending.reading}
          <Waiting label="Reading: {pending.reading.done} of {pending.reading.total} parts…" />
        {:else if !pending.thinking}
          <Waiting label="Thinking…" />
        {/if}
      </article>
    {:else}
      {#if session.problem}<Alert message={session.problem} />{/if}
      {#if last?.role === "user"}
        <button class="button" disabled={!!session.pending} onclick={() => session.regenerate(last)}>
          Answer this message
        </button>
      {/if}
    {/if}
  </div>
</div>
<!-- A screen reader hears each reply once, whole, instead of word by word. -->
<p class="unseen" aria-live="polite">{!pending && last?.role === "assistant" ? last.text : ""}</p>

<style>
  .scroller {
    position: relative;
    overflow-y: auto;
    outline-offset: -2px;
  }
  .column {
    display: flex;
    flex-direction: column;
    gap: 0.5rem;
    max-width: var(--column);
    margin-inline: auto;
    padding: 1.5rem 1.75rem;
    font-size: 0.9375rem;
    line-height: 1.6;
  }
  .asked {
    margin-bottom: 1.875rem;
  }
  button {
    align-self: center;
  }
</style>
