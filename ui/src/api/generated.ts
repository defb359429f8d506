// Generated from the Rust types by `UPDATE_BINDINGS=1 cargo test -p perennial-desktop`.
import { invoke, type Channel } from "@tauri-apps/api/core";

export const api = {
  status: () => invoke<Status>("status", {}),
  start_background: () => invoke<null>("start_background", {}),
  settings: () => invoke<Settings>("settings", {}),
  set_setting: (key: string, value: JsonValue) => invoke<JsonValue>("set_setting", {key, value}),
  describe_setting_loss: (key: string, text: string | null) => invoke<string | null>("describe_setting_loss", {key, text}),
  reset_setting: (key: string) => invoke<JsonValue>("reset_setting", {key}),
  model_choices: () => invoke<Array<ModelChoice>>("model_choices", {}),
  init: (request: InitRequest) => invoke<Status>("init", {request}),
  start_from_nothing: () => invoke<Status>("start_from_nothing", {}),
  cancel_download: () => invoke<null>("cancel_download", {}),
  chats: (query: string) => invoke<Array<Chat>>("chats", {query}),
  new_chat: (is_private: boolean) => invoke<Chat>("new_chat", {is_private}),
  conversation: (chat: string) => invoke<Conversation>("conversation", {chat}),
  rename_chat: (chat: string, title: string) => invoke<null>("rename_chat", {chat, title}),
  set_scope: (chat: string, scope: Array<string>) => invoke<Chat>("set_scope", {chat, scope}),
  send: (chat: string, text: string, stream: TextStream) => invoke<Turn>("send", {chat, text, stream}),
  edit_message: (chat: string, message: number, text: string, stream: TextStream) => invoke<Turn>("edit_message", {chat, message, text, stream}),
  regenerate: (chat: string, message: number, stream: TextStream) => invoke<Turn>("regenerate", {chat, message, stream}),
  stop_reply: (chat: string) => invoke<null>("stop_reply", {chat}),
  show_version: (chat: string, message: number) => invoke<Conversation>("show_version", {chat, message}),
  set_feedback: (chat: string, message: number, feedback: Feedback) => invoke<null>("set_feedback", {chat, message, feedback}),
  withdraw_message: (chat: string, message: number) => invoke<null>("withdraw_message", {chat, message}),
  explain: (notice: Notice) => invoke<string>("explain", {notice}),
  memories: (query: string, offset: number, limit: number) => invoke<Array<Claim>>("memories", {query, offset, limit}),
  add_memory: (text: string) => invoke<Claim>("add_memory", {text}),
  edit_memory: (id: number, text: string) => invoke<Claim>("edit_memory", {id, text}),
  pin_memory: (id: number, pinned: boolean) => invoke<null>("pin_memory", {id, pinned}),
  persona: () => invoke<Persona>("persona", {}),
  set_persona: (persona: Persona) => invoke<null>("set_persona", {persona}),
  folders: () => invoke<Array<FolderView>>("folders", {}),
  watch_folder: (path: string) => invoke<string>("watch_folder", {path}),
  folder_files: (folder: string, only_skipped: boolean, offset: number, limit: number) => invoke<FilePage>("folder_files", {folder, only_skipped, offset, limit}),
  set_folder_options: (folder: string, options: FolderOptions) => invoke<null>("set_folder_options", {folder, options}),
  list_forgotten_paths: () => invoke<Array<string>>("list_forgotten_paths", {}),
  readmit_path: (path: string) => invoke<null>("readmit_path", {path}),
  learning_status: () => invoke<LearningStatus>("learning_status", {}),
  learn: (request: LearnRequest) => invoke<LearnReport>("learn", {request}),
  tuning_offer: () => invoke<TuningOffer>("tuning_offer", {}),
  tune_on_feedback: () => invoke<Array<TuneReport>>("tune_on_feedback", {}),
  stop_tuning: () => invoke<null>("stop_tuning", {}),
  snapshots: () => invoke<Array<SnapshotView>>("snapshots", {}),
  rejections: () => invoke<Array<Rejection>>("rejections", {}),
  set_aside_sources: () => invoke<Array<SetAside>>("set_aside_sources", {}),
  learned_but_gone: () => invoke<Array<Forget>>("learned_but_gone", {}),
  rollback: (id: string) => invoke<null>("rollback", {id}),
  label_snapshot: (id: string, name: string | null, pinned: boolean) => invoke<null>("label_snapshot", {id, name, pinned}),
  showcase: (snapshot: string) => invoke<Showcase | null>("showcase", {snapshot}),
  continue_text: (snapshot: string, text: string) => invoke<string>("continue_text", {snapshot, text}),
  ask_snapshot: (snapshot: string, question: string) => invoke<Answer>("ask_snapshot", {snapshot, question}),
  pool_map: () => invoke<PoolMap>("pool_map", {}),
  describe_erasure: (target: ErasureTarget) => invoke<string>("describe_erasure", {target}),
  erase: (target: ErasureTarget) => invoke<null>("erase", {target}),
  import_chats: (file: string) => invoke<Imported>("import_chats", {file}),
  export_chats: (folder: string) => invoke<Exported>("export_chats", {folder}),
  verify: () => invoke<Verification>("verify", {}),
  repair: () => invoke<Verification>("repair", {}),
  backup: (folder: string) => invoke<string>("backup", {folder}),
  restore: (folder: string) => invoke<null>("restore", {folder}),
  delete_everything: () => invoke<null>("delete_everything", {}),
  pick_folder: (title: string) => invoke<string | null>("pick_folder", {title}),
  pick_files: (title: string) => invoke<Array<string>>("pick_files", {title}),
  pick_file: (title: string, extension: string) => invoke<string | null>("pick_file", {title, extension}),
  is_file: (path: string) => invoke<boolean>("is_file", {path}),
  open_source: (path: string) => invoke<null>("open_source", {path}),
  reveal_source: (path: string) => invoke<null>("reveal_source", {path}),
};

export type Activity = { "kind": "idle" } | { "kind": "on_battery" } | { "kind": "reading", done: number, total: number, } | { "kind": "tuning", done: number, total: number, } | { "kind": "checking", done: number, total: number, };

export type Answer = { text: string,
/**
 * The question was about the owner or their notes, and those hold no answer.
 */
abstained: boolean,
/**
 * What the reply drew on, most used first.
 */
sources: Array<Source>,
/**
 * Offered, not cited: the nearest matches to a declined question, or every match to a request for a list.
 */
related: Array<Source>, notices: Array<Notice>,
/**
 * On a byte trunk, each piece of the reply with the rows that it took.
 */
depths: Array<[string, number]>,
/**
 * What the model thought before it replied. It is shown, and never cited, searched or read again.
 */
thinking: string, };

export type BytePreset = { trunk: ByteShape, pool: PoolShape, young_rate: number, warm_up_steps: number, save_every_kb: number, cached_experts: number, grow_every_kb: number, survival_kb: number, };

export type ByteSettings = { preset: string, rate: number, trunk_share: number, replay: number, blocks_per_check: number, tiny: BytePreset, small: BytePreset, reference: BytePreset, };

export type ByteShape = {
/**
 * A multiple of 64, the size of a head.
 */
width: number, dense_hidden: number, mean_rows: number, most_rows: number,
/**
 * Where it starts, and the most that it grows to.
 */
context: [number, number], };

/**
 * A paired difference in loss, with its standard error.
 */
export type Change = { value: number, error: number, };

/**
 * A chat as the list shows it.
 */
export type Chat = { id: string,
/**
 * The owner's title, or else the start of the first message.
 */
title: string, updated: string,
/**
 * Held in RAM only: never stored, remembered or learned.
 */
private: boolean,
/**
 * The folders and files that answers are limited to. Empty: every note and memory.
 */
scope: Array<string>, };

export type ChatEvent = { "kind": "sent", chat: string, message: Message, } | { "kind": "reading", chat: string, done: number, total: number, } | { "kind": "thinking", chat: string, text: string, } | { "kind": "memories_changed" };

export type ChatSettings = { context_tokens: number, evidence_tokens: number, memories_shown: number, reply_tokens: number, cited_reply_tokens: number, thinking_tokens: number, temperature: number, sampling_temperature: number, repetition_penalty: number, quote_only: boolean, nearest_matches: number, longest_message_kb: number, longest_summary_kb: number, largest_import_mb: number, };

/**
 * Something that the owner said, in their own words.
 */
export type Claim = { id: number, chat: string, message: number,
/**
 * The words of the message around `text`, which they include.
 */
excerpt: string, time: string, pinned: boolean,
/**
 * The claim that corrected this one, which is now history; 0 if that claim has been deleted.
 */
superseded_by: number | null,
/**
 * Verbatim from the message.
 */
text: string,
/**
 * The words before it, where it makes no sense alone: the question that "Teal." answers.
 */
cue: string | null,
/**
 * What it settles, such as "name" or "favorite book", where the wording says so.
 */
topic: string | null,
/**
 * A standing fact (semantic memory) rather than something that happened or was said (episodic).
 */
standing: boolean,
/**
 * It replaces the standing claims made earlier on its topic.
 */
correction: boolean,
/**
 * From 0 to 1; lower where the owner hedged.
 */
confidence: number, };

export type ControllerSettings = { floor: number, memories: [number, number], clear: number, ease: number, raise: number, still: number, jump: number, young_ease: number, young_gain: number, };

/**
 * A chat with the branch on show, oldest message first.
 */
export type Conversation = { chat: Chat, messages: Array<Message>, };

export type Damage = { path: string,
/**
 * Completes a sentence that starts with the path.
 */
fault: string,
/**
 * The snapshots that cannot be served because of it.
 */
snapshots: Array<string>,
/**
 * Whether `repair` can clear it; otherwise it takes a backup.
 */
repairable: boolean, };

export type Device = "auto" | "cpu" | "cuda";

export type DownloadEvent = { model: string, stage: DownloadStage, done_bytes: number, total_bytes: number, };

export type DownloadStage = "downloading" | "preparing" | "ready";

/**
 * What a family of embedders was trained to see before a query and before a passage, and the cosine that it
 * gives to unrelated texts.
 */
export type EmbedderFamily = { name_contains: string, query: string, passage: string, unrelated: number, };

export type ErasureTarget = { "memory": number } | { "chat": string } | { "folder": string } | { "forget": Forget };

/**
 * The stable kind of an error, so that no program has to match on its text.
 */
export type ErrorCode = "invalid" | "not_found" | "setting" | "no_model" | "unsupported_model" | "download" | "cancelled" | "busy" | "newer_format" | "damaged" | "disk_full" | "read_only" | "failed";

export type Event = { "type": "download", "data": DownloadEvent } | { "type": "library", "data": LibraryEvent } | { "type": "learning", "data": LearningEvent } | { "type": "chat", "data": ChatEvent } | { "type": "settings_changed" } | { "type": "problem", "data": Problem };

export type ExpertView = { id: number,
/**
 * Where the served model has it now.
 */
tier: Tier,
/**
 * How many positions have chosen it in training.
 */
addressed: number,
/**
 * How many bytes the model had read when it was born; zero for those that the pool began with.
 */
born: number, on_trial: boolean, };

export type Exported = { files: Array<string>, };

/**
 * The owner's verdict on a reply, kept for tuning.
 */
export type Feedback = { rating: Rating | null, should_have_said: string | null, };

export type FilePage = { total: number, files: Array<FileView>, };

export type FileState = "indexed" | "embedding" | "skipped";

export type FileView = { path: string, state: FileState, passages: number,
/**
 * Why it was skipped, or which part of it could not be read.
 */
reason: string | null, };

export type FolderOptions = {
/**
 * Search and learn, as opposed to search only.
 */
learn: boolean,
/**
 * Patterns in the syntax of `.gitignore`, relative to the folder.
 */
ignore: Array<string>,
/**
 * Still searched, but neither updated nor learned from.
 */
paused: boolean, };

export type FolderState = "online" | "offline" | "paused";

export type FolderView = { path: string, state: FolderState, options: FolderOptions,
/**
 * Files that can be searched.
 */
indexed: number, skipped: number,
/**
 * Passages that are found by keyword alone so far.
 */
unembedded: number,
/**
 * Null when this process has no work left on it.
 */
progress: IndexProgress | null, };

export type Forget = { "path": string } | { "chat": string };

export type GateSettings = { mean_budget: number, subject_budget: number, repair_above: number, held_out_share: number, block_bytes: number, blocks_per_subject: number, blocks_per_check: number, small_subject_kb: number, retries: number, most_rejections: number, };

/**
 * `config.yaml` explains each.
 */
export type Growth = { every_kb: number, survival_kb: number, dying_after: number, parents: number, pool_budget_mb: number, most_dying: number, least_earning: number, most_on_trial: number, widest_gap: number, };

export type Imported = {
/**
 * Turns that were not here already.
 */
turns: number, memories: number, };

export type IndexProgress = { folder: string, stage: IndexStage, done: number, total: number, seconds_left: number | null, };

export type IndexStage = "reading" | "embedding";

export type InitRequest = {
/**
 * A hub name, a folder or a GGUF file. Without one, the home keeps its model, or gets the recommended one.
 */
model: string | null,
/**
 * 4, 8 or 16. Without it, the model's size decides.
 */
bits: number | null, };

export type JsonValue = number | string | boolean | Array<JsonValue> | { [key in string]: JsonValue } | null;

export type LearnReport = {
/**
 * Whether any candidate passed the gate.
 */
accepted: boolean, reason: string,
/**
 * The snapshot that is served now.
 */
snapshot: string, saves: number, bytes: number, seconds: number, rate: number, gain: number | null, drift: number | null,
/**
 * Files that could not be read, and those that the gate rejected on their own.
 */
skipped: Array<Skipped>, };

export type LearnRequest = {
/**
 * Read whatever the switches say. With none, what is unread in the watched folders and the chats.
 */
paths: Array<string>,
/**
 * Used as it is, even for a retry.
 */
rate: number | null,
/**
 * One, except that a byte trunk given paths and minutes reads on until they are spent.
 */
passes: number | null, minutes: number | null, dry_run: boolean, };

export type LearningEvent = { "kind": "activity", activity: Activity, } | { "kind": "saved", snapshot: SnapshotView, } | { "kind": "rejected", rejection: Rejection, } | { "kind": "sample", text: string, } | { "kind": "history_changed", current: string, };

export type LearningSettings = { enabled: boolean, folders: boolean, chat: boolean, rate: number, window: number, save_every_kb: number, replay: number, chat_replay: number, own_replay: number, replay_samples: number, chat_turns: number, chat_wait_seconds: number, settle_seconds: number, processor_share: number, on_battery: boolean, cached_experts: number, gpu_cache_mb: number, disk_budget_mb: number, optimiser: Optimiser, controller: ControllerSettings, };

export type LearningStatus = { snapshot: string, experts: number, resident: number,
/**
 * The rate that the candidate in progress uses, or else that the next one will.
 */
rate: number, drift_budget: number, activity: Activity, disk_bytes: number,
/**
 * All that the served weights have learned from, replay included.
 */
bytes_read: number,
/**
 * Whether a byte trunk is still improving fast, at its own high rate.
 */
young: boolean, };

export type LearningSwitches = { folders: boolean, chat: boolean, };

export type LibraryEvent = { "kind": "progress" } & IndexProgress | { "kind": "changed" } | { "kind": "scanned", files_to_read: number, };

export type LibrarySettings = { learn_new_folders: boolean, ignore: Array<string>, passage_bytes: number, max_text_megabytes: number, max_line_megabytes: number, max_document_megabytes: number, parser_seconds: number, parser_megabytes: number, settle_seconds: number, max_settle_seconds: number, poll_seconds: number, rescan_seconds: number, embedding_batch: number, embedder_families: Array<EmbedderFamily>, };

/**
 * Counted from 1, both included.
 */
export type Lines = { first: number, last: number, };

export type LogSettings = { days: number, };

export type MemorySettings = { remember: boolean, longest_message: number, };

export type Message = { id: number, parent: number | null, role: Speaker, text: string, time: string,
/**
 * This message and its edited or regenerated siblings, oldest first.
 */
versions: Array<number>, feedback: Feedback,
/**
 * Whether the learner may read it.
 */
learnable: boolean,
/**
 * The claims drawn from it.
 */
remembered: Array<Claim>,
/**
 * The question was about the owner or their notes, and those hold no answer.
 */
abstained: boolean,
/**
 * What the reply drew on, most used first.
 */
sources: Array<Source>,
/**
 * Offered, not cited: the nearest matches to a declined question, or every match to a request for a list.
 */
related: Array<Source>, notices: Array<Notice>,
/**
 * On a byte trunk, each piece of the reply with the rows that it took.
 */
depths: Array<[string, number]>,
/**
 * What the model thought before it replied. It is shown, and never cited, searched or read again.
 */
thinking: string, };

export type ModelChoice = { model: string, light: boolean, download_bytes: number,
/**
 * About what the whole program needs while it answers.
 */
memory_bytes: number,
/**
 * The default on this machine.
 */
recommended: boolean, downloaded: boolean, current: boolean, };

export type ModelSettings = { standard: OfferedModel, light: OfferedModel, light_below_memory_gb: number, four_bits_above_parameters: number, embedder: string, reranker: string | null, folder: string | null, endpoint: string, timeout_seconds: number, retries: number, };

/**
 * Something that the reader should know about a reply.
 */
export type Notice = { "kind": "unfinished" } | { "kind": "history_trimmed", messages: number, } | { "kind": "message_shortened", percent_read: number, } | { "kind": "partial_list", read: number, matches: number, } | { "kind": "unsupported", terms: Array<string>, } | { "kind": "erased" } | { "kind": "still_learning", bytes_read: number, };

export type OfferedModel = { name: string, download_mb: number, memory_mb: number, };

export type Optimiser = { betas: [number, number], epsilon: number, decay: number,
/**
 * The largest norm of all of a step's gradients together.
 */
clip: number,
/**
 * The weight of the loss that spreads a window's positions over the resident experts.
 */
balance_within: number,
/**
 * The weight of the loss that spreads texts over the whole pool.
 */
balance_across: number,
/**
 * The weight of the loss that pulls a byte trunk's halting toward its prior.
 */
halting_prior: number, };

export type Owner = { name: string,
/**
 * In the owner's own words.
 */
about: string, };

export type Persona = { name: string, voice: string, boundaries: Array<string>, user: Owner, };

export type PoolMap = { experts: Array<ExpertView>,
/**
 * How many have been pruned so far.
 */
pruned: number, };

/**
 * Everything about a pool that its results depend on. A snapshot keeps its own; `config.yaml` explains each.
 */
export type PoolShape = { experts: number, resident: number, top: number, hidden: number, sites: number, reach: number, first_chunk: number, chunk: number, margin: number, dwell: number, };

/**
 * An error as the window and scripts receive it.
 */
export type Problem = { code: ErrorCode, message: string, };

/**
 * What each signal adds to the reranker's logit at full strength.
 */
export type RankWeights = { similarity: number, coverage: number, entity: number, date: number, recency: number, importance: number, confidence: number, };

export type Rating = "up" | "down";

export type Rejection = { time: string, parent: string, verdict: Verdict, };

export type RetrievalSettings = { candidates: number, keyword_weight: number, vector_weight: number, rank_constant: number, reranked: number, weights: RankWeights, half_life_days: number, diversity: number, results: number, support: SupportSettings, listed_matches: number, };

export type SetAside = {
/**
 * The first snapshot of the model that leaves it alone.
 */
root: string, source: string, origin: string, reason: string, };

/**
 * `config.yaml`, section by section. That file explains each key and holds every default.
 */
export type Settings = { device: Device, models: ModelSettings, library: LibrarySettings, learning: LearningSettings, gate: GateSettings, tuning: TuningSettings, pool: PoolShape, growth: Growth, byte: ByteSettings, memory: MemorySettings, retrieval: RetrievalSettings, chat: ChatSettings, logs: LogSettings, };

/**
 * A held-out passage of the owner's, with where a snapshot predicts it better than the untouched trunk.
 */
export type Showcase = { origin: string, spans: Array<Span>, };

export type Skipped = { path: string, reason: string, };

export type SnapshotView = { id: string, parent: string | null, time: string, model: string, current: boolean,
/**
 * Whether the served weights include what this one learned.
 */
in_effect: boolean, name: string | null, pinned: boolean,
/**
 * False once only its record is left; it can then no longer be served.
 */
retained: boolean,
/**
 * How it was tuned, if it was. Its `gain` is then in that method's own loss.
 */
tuning: TuneMethod | null, gain: number | null, gain_error: number | null,
/**
 * The gain as a share of the loss before it: 0.09 is "predicts your writing 9% better".
 */
improvement: number | null, drift: number | null, drift_error: number | null, rate: number | null, bytes: number,
/**
 * The paths and `chat:<id>`s that it read.
 */
sources: Array<string>, };

/**
 * A passage of a note (it has a `path`), or something that the owner said (it has a `chat`).
 */
export type Source = {
/**
 * Empty in a stored reply whose source has since been edited or removed.
 */
text: string, path: string | null, chat: string | null, claim: number | null,
/**
 * The note's title, or the words that a memory follows on from.
 */
title: string | null, heading: string | null, lines: Lines | null, page: number | null,
/**
 * The note's day, or the day on which it was said.
 */
date: string | null,
/**
 * The part of `text`, verbatim, that supports the reply.
 */
supporting: string | null,
/**
 * Higher is better, within one search.
 */
score: number, };

export type Span = { text: string,
/**
 * In nats; below zero where the snapshot does worse.
 */
gain: number, };

export type Speaker = "user" | "assistant";

export type Status = { home: string,
/**
 * Whether this process holds the right to change the home.
 */
writer: boolean, trunk: TrunkKind,
/**
 * The hub name or folder. Like `bits` and `snapshot`, null until a model has been chosen.
 */
model: string | null, bits: number | null,
/**
 * The one in use, never `auto`, and why.
 */
device: Device, device_reason: string, snapshot: string | null, experts: number, resident: number,
/**
 * All that the served weights have learned from, replay included.
 */
bytes_read: number, learning: LearningSwitches, rate: number, notices: Array<Problem>, };

export type SubjectDrift = { subject: string, drift: Change, };

export type SupportSettings = { coverage_weight: number, similarity_weight: number, unmatched: number, memory: number, note: number, general: number, general_similarity: number, same_kind: number, certain: number, margin: number, };

export type TextStream = Channel<string>;

export type Tier = "disk" | "cached" | "resident";

export type TrunkKind = "pretrained" | "byte";

export type TuneMethod = "sft" | "dpo" | "distill";

export type TuneReport = { method: TuneMethod,
/**
 * How many examples there were to train on, and how many others it was judged on.
 */
examples: number, held_out: number,
/**
 * The examples' tokens, prompts included, over the time of training.
 */
tokens_per_s: number,
/**
 * The method's own loss on the held-out examples.
 */
before: number | null, after: number | null,
/**
 * Whether any candidate passed the gate.
 */
accepted: boolean, reason: string,
/**
 * The snapshot that is served now.
 */
snapshot: string, saves: number, bytes: number, seconds: number, rate: number, gain: number | null, drift: number | null,
/**
 * Files that could not be read, and those that the gate rejected on their own.
 */
skipped: Array<Skipped>, };

/**
 * What tuning on the owner's feedback would come to.
 */
export type TuningOffer = {
/**
 * Replies that were approved or corrected, and the corrected ones among them.
 */
examples: number, pairs: number,
/**
 * Those that the served model has not been tuned on, leaving aside those held out.
 */
new_examples: number,
/**
 * The fewest that can be tuned on.
 */
needed: number,
/**
 * About how long it would take on this machine.
 */
seconds: number | null,
/**
 * Why it cannot be done now.
 */
unavailable: string | null, };

export type TuningPace = { rate: number, passes: number, };

export type TuningSettings = { rank: number, reach: number, sft: TuningPace, dpo: TuningPace, distill: TuningPace, least_steps: number, replay: number, beta: number, written_tokens: number, longest_tokens: number, largest_file_mb: number, most_held_out: number, mean_budget: number, subject_budget: number, chat_budget: number, };

/**
 * A message of the owner's and the reply to it, as stored.
 */
export type Turn = { question: Message, reply: Message, };

/**
 * The gate's judgement of one candidate.
 */
export type Verdict = { accepted: boolean, reason: string,
/**
 * The fall in loss on held-out text of the kind just read, where there is enough of it to tell.
 */
gain: Change | null,
/**
 * The loss that `gain` fell from.
 */
loss_before: number | null,
/**
 * The rise on everything else, against the reference.
 */
drift: Change | null, subjects: Array<SubjectDrift>,
/**
 * For a tuned candidate, whose `gain` is in this method's own loss.
 */
tuning: TuneMethod | null, rate: number, bytes: number, };

export type Verification = { ok: boolean, problems: Array<Damage>, };
