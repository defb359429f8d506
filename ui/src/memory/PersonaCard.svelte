<script lang="ts">
  import { api, type Persona } from "../api";
  import Loaded from "../components/Loaded.svelte";
  import Section from "../components/Section.svelte";
  import { lines } from "../lib/format";
  import { query } from "../lib/query.svelte";
  import { announce, attempt } from "../lib/toasts.svelte";

  const persona = query(() => [], api.persona);

  async function save(event: SubmitEvent & { currentTarget: HTMLFormElement }) {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    const text = (name: string) => String(form.get(name)).trim();
    const edited: Persona = {
      name: text("name"),
      voice: text("voice"),
      boundaries: lines(text("boundaries")),
      user: { name: text("owner"), about: text("about") },
    };
    if (await attempt(() => api.set_persona(edited))) announce("The persona is saved.");
  }
</script>

{#snippet field(name: string, label: string, value: string | null, rows?: number)}
  <label class={{ wide: rows }}>
    <span class="muted small">{label}</span>
    {#if rows}
      <textarea class="field" {name} {rows} {value}></textarea>
    {:else}
      <input class="field" {name} {value} />
    {/if}
  </label>
{/snippet}

<Section title="Persona" hint="Read by the model before every reply. A short card works best.">
  <Loaded query={persona}>
    {#snippet children({ name, voice, boundaries, user })}
      <form class="card" onsubmit={save}>
        {@render field("name", "Its name", name)}
        {@render field("owner", "Your name", user.name)}
        {@render field("voice", "How it talks", voice, 2)}
        {@render field("boundaries", "Rules that it keeps, one a line", boundaries.join("\n"), 3)}
        {@render field("about", "About you", user.about, 2)}
        <button class="button wide">Save persona</button>
      </form>
    {/snippet}
  </Loaded>
</Section>

<style>
  form {
    display: grid;
    grid-template-columns: 1fr 1fr;
    gap: 0.75rem;
  }
  label {
    display: grid;
    gap: 0.25rem;
  }
  .wide {
    grid-column: 1 / -1;
  }
  button {
    justify-self: end;
  }
</style>
