<script lang="ts">
  import type { MarkedToken, Token } from "marked";
  import CodeBlock from "./CodeBlock.svelte";

  const { tokens }: { tokens: Token[] } = $props();

  // Deeper than any real reply; beyond it, hostile nesting is shown as it was written.
  const DEEPEST = 24;
</script>

{#snippet all(children: Token[], depth: number)}
  {#each children as MarkedToken[] as token, index (index)}{@render one(token, depth + 1)}{/each}
{/snippet}

{#snippet one(token: MarkedToken, depth: number)}
  {#if depth > DEEPEST}
    {token.raw}
  {:else if token.type === "paragraph" && token.tokens.every(({ type }) => type === "text")}
    <!-- As written, since the lexer drops the indentation of code that has no fence. -->
    <p dir="auto">{token.raw.trimEnd()}</p>
  {:else if token.type === "paragraph"}
    <p dir="auto">{@render all(token.tokens, depth)}</p>
  {:else if token.type === "heading"}
    <h3 aria-level={Math.min(token.depth + 1, 6)}>{@render all(token.tokens, depth)}</h3>
  {:else if token.type === "blockquote"}
    <blockquote class="quotation">{@render all(token.tokens, depth)}</blockquote>
  {:else if token.type === "code"}
    <CodeBlock code={token.text} language={token.lang} />
  {:else if token.type === "list"}
    <svelte:element this={token.ordered ? "ol" : "ul"} start={token.start === "" ? undefined : token.start}>
      {#each token.items as item, index (index)}<li>{@render all(item.tokens, depth)}</li>{/each}
    </svelte:element>
  {:else if token.type === "table"}
    <table>
      <thead>
        <tr>
          {#each token.header as cell, column (column)}<th>{@render all(cell.tokens, depth)}</th>{/each}
        </tr>
      </thead>
      <tbody>
        {#each token.rows as cells, row (row)}
          <tr>
            {#each cells as cell, column (column)}<td>{@render all(cell.tokens, depth)}</td>{/each}
          </tr>
        {/each}
      </tbody>
    </table>
  {:else if token.type === "strong" || token.type === "em" || token.type === "del"}
    <svelte:element this={token.type}>{@render all(token.tokens, depth)}</svelte:element>
  {:else if token.type === "hr" || token.type === "br"}
    <svelte:element this={token.type} />
  {:else if token.type === "codespan"}
    <code>{token.text}</code>
  {:else if token.type === "link"}
    {@render all(token.tokens, depth)}{#if !token.href.endsWith(token.text)}&nbsp;<span class="muted">
        ({token.href})
      </span>{/if}
  {:else if token.type === "checkbox"}
    {token.checked ? "☑" : "☐"}&nbsp;
  {:else if token.type === "text" && token.tokens}
    {@render all(token.tokens, depth)}
  {:else if token.type === "text" || token.type === "escape"}
    {token.text}
  {:else if token.type !== "space"}
    {token.raw}
  {/if}
{/snippet}

{@render all(tokens, 0)}
