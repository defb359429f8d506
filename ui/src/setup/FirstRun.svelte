<script lang="ts">
  import History from "@lucide/svelte/icons/history";
  import Lock from "@lucide/svelte/icons/lock";
  import Quote from "@lucide/svelte/icons/quote";
  import Logo from "../components/Logo.svelte";
  import Section from "../components/Section.svelte";
  import AddFolder from "../folders/AddFolder.svelte";
  import { baseName } from "../lib/format";
  import SettingSwitch from "../settings/SettingSwitch.svelte";
  import { folders, status } from "../shell/state.svelte";
  import ModelPicker from "./ModelPicker.svelte";

  const { ondone }: { ondone: () => void } = $props();

  const promises = [
    {
      icon: Lock,
      title: "Nothing leaves this computer",
      text: "No account and no cloud. The network is used only to download the model.",
    },
    {
      icon: Quote,
      title: "Answers with sources",
      text: "It answers from your notes, or says that it does not know.",
    },
    {
      icon: History,
      title: "Learning that you can undo",
      text: "It picks up your subjects and your way of writing. Every change is checked, and one click rolls it back.",
    },
  ];
</script>

<main>
  <div class="introduction stack">
    <Logo size={56} />
    <h1>Welcome to Perennial</h1>
    <p class="muted">A private assistant that keeps learning from your notes.</p>
    <ul>
      {#each promises as { icon: Icon, title, text } (title)}
        <li>
          <Icon />
          <strong>{title}</strong>
          <p class="muted small">{text}</p>
        </li>
      {/each}
    </ul>
  </div>
  <div class="step stack">
    {#if !status.value?.model}
      <p class="muted small">Step 1 of 2</p>
      <Section title="Choose a model" hint="You can change it later, and keep your chats and notes.">
        <ModelPicker />
      </Section>
    {:else}
      <p class="muted small" tabindex="-1" {@attach (step) => step.focus()}>Step 2 of 2</p>
      <Section
        title="Add your notes"
        hint="Your files are only read, never changed. You can also do this later."
      >
        <AddFolder />
        {#if folders.value?.length}
          <p class="row added" role="status">
            {#each folders.value as { path } (path)}<span class="badge good">
                Added {baseName(path)}
              </span>{/each}
          </p>
        {/if}
        <div class="card ruled">
          <SettingSwitch key="memory.remember" />
          <SettingSwitch key="learning.chat" />
        </div>
      </Section>
      <button class="button primary large" onclick={ondone}>Start chatting</button>
    {/if}
  </div>
</main>

<style>
  main {
    display: grid;
    grid-template-columns: minmax(15rem, 2fr) 3fr;
    height: 100%;
  }
  .introduction,
  .step {
    position: relative;
    justify-content: safe center;
    overflow-y: auto;
    padding: 1.5rem clamp(1.5rem, 4.5vw, 5rem);
  }
  .introduction {
    border-inline-end: 1px solid var(--line);
    background: var(--sidebar);
  }
  h1 {
    font-size: clamp(1.5rem, 2.8vw, 2.25rem);
  }
  li {
    display: grid;
    grid-template-columns: auto 1fr;
    align-items: center;
    column-gap: 0.75rem;
    max-width: 24rem;
    margin-top: clamp(0.5rem, 2.5vh, 1.5rem);
    color: var(--accent);
  }
  li strong {
    color: var(--text);
  }
  li p {
    grid-column: 2;
  }
  .step {
    max-width: 48rem;
  }
  .step :global(h2) {
    font: 560 1.375rem/1.4 var(--serif);
  }
  .added {
    flex-wrap: wrap;
  }
  button {
    align-self: end;
  }
  @media (height < 36rem) {
    .introduction :global(img) {
      display: none;
    }
  }
</style>
