<script lang="ts">
  import ArrowUp from "@lucide/svelte/icons/arrow-up";
  import Square from "@lucide/svelte/icons/square";
  import ScopePicker from "./ScopePicker.svelte";
  import { session } from "./session.svelte";

  let input: HTMLTextAreaElement;

  // Regenerate, Edit and Delete remove the very button that has the keyboard.
  $effect(() => {
    void [session.id, session.pending];
    if (document.activeElement === document.body) input.focus();
  });

  $effect(() => input.focus());

  $effect(() => {
    input.style.height = "auto";
    if (session.draft) input.style.height = `${input.scrollHeight}px`;
  });

  function submit(event: Event) {
    event.preventDefault();
    session.send();
    input.focus();
  }

  function onkeydown(event: KeyboardEvent) {
    // WebKit reports the Enter that ends an input method's composition only by its key code.
    const composing = event.isComposing || event.keyCode === 229;
    if (event.key === "Enter" && !event.shiftKey && !composing) submit(event);
  }
</script>

<div class="margin">
  <form class={{ private: session.private }} onsubmit={submit}>
    <textarea
      aria-label="Message"
      placeholder="Ask about your notes, or anything else"
      rows="1"
      dir="auto"
      bind:this={input}
      bind:value={session.draft}
      {onkeydown}></textarea>
    <div class="row">
      <ScopePicker />
      {#if session.pending}
        <button
          type="button"
          class="button primary round"
          aria-label="Stop"
          title="Stop (Esc)"
          onclick={() => session.stop()}
        >
          <Square />
        </button>
      {:else}
        <button
          class="button primary round"
          aria-label="Send"
          title="Send (Enter)"
          disabled={!session.draft.trim()}
        >
          <ArrowUp />
        </button>
      {/if}
    </div>
  </form>
</div>

<style>
  .margin {
    width: 100%;
    max-width: var(--column);
    margin-inline: auto;
    padding: 0 1rem 1rem;
  }
  form {
    padding: 0.25rem 0.5rem 0.5rem;
    border: 1px solid var(--line-strong);
    border-radius: 1rem;
    background: var(--surface);
  }
  form.private {
    border-style: dashed;
  }
  form:has(textarea:focus) {
    border-color: var(--accent);
  }
  textarea {
    display: block;
    width: 100%;
    max-height: 35vh;
    padding: 0.5rem 0.375rem;
    border: 0;
    outline: none;
    background: none;
    font-size: 0.9375rem;
    resize: none;
  }
  .round {
    width: 2rem;
    padding: 0;
    border-radius: 50%;
  }
</style>
