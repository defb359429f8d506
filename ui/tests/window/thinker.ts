import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { MODEL, type App } from "./app";

/** A folder with the test model, given marks for thinking and a template that always opens a section. */
export function thinkingModel(app: App): string {
  const downloads = join(app.environment.PERENNIAL_MODELS ?? "", MODEL.replace("/", "--"));
  const original = join(downloads, readFileSync(join(downloads, "revision"), "utf8").trim());
  const read = (name: string) => readFileSync(join(original, name), "utf8");
  const folder = join(app.folder, "Thinker");
  mkdirSync(folder);
  for (const name of ["config.json", "tokenizer_config.json", "model.safetensors"])
    symlinkSync(join(original, name), join(folder, name));
  const tokenizer = read("tokenizer.json")
    .replaceAll("<repo_name>", "<think>")
    .replaceAll("<reponame>", "</think>");
  writeFileSync(join(folder, "tokenizer.json"), tokenizer);
  const opening = "{% if add_generation_prompt %}<think>\n{% endif %}";
  writeFileSync(
    join(folder, "chat_template.jinja"),
    JSON.parse(read("tokenizer_config.json")).chat_template + opening,
  );
  return folder;
}
