# Every tunable, with its reason. This file is built into the programs as their defaults.
# Your own changes go in the home folder's config.yaml: `perennial config KEY VALUE` writes them.

# Where models run: auto, cpu or cuda. In the CUDA build, auto takes an NVIDIA GPU that passes a self-test.
# `perennial status` says which it chose, and why.
device: auto

models:
  # The best answers that an ordinary laptop gives at reading speed.
  # The sizes are shown when choosing, before anything is asked of the network; memory is an estimate.
  standard: { name: HuggingFaceTB/SmolLM2-1.7B-Instruct, download_mb: 3425, memory_mb: 2000 }
  # A fifth of the download, and several times as fast to answer and to learn.
  light: { name: HuggingFaceTB/SmolLM2-360M-Instruct, download_mb: 726, memory_mb: 900 }
  # With less memory than this, the light model is the default, to leave room for other programs.
  light_below_memory_gb: 8
  # Larger models are packed at 4 bits a weight. The 1B class and below lose too much there, and get 8.
  four_bits_above_parameters: 1300000000
  # Turns passages and questions into vectors. Changing it indexes everything again.
  embedder: sentence-transformers/all-MiniLM-L12-v2
  # Orders the best passages by reading each beside the question; null turns that off.
  reranker: cross-encoder/ms-marco-MiniLM-L6-v2
  # Where downloads and packed weights are kept; null means the home's cache/. Homes that share a
  # folder download and pack each model once. PERENNIAL_MODELS overrides it.
  folder: null
  # The model hub, the only host that Perennial asks for anything. HF_ENDPOINT overrides it.
  endpoint: https://huggingface.co
  # A connection that is silent for this long counts as cut.
  timeout_seconds: 30
  # How often in a row a cut download is resumed without getting any further, before giving up.
  retries: 3

logs:
  # One file a day; a week is enough to explain a problem that was noticed late.
  days: 7

library:
  # Whether a folder starts as "search and learn" or as "search only".
  learn_new_folders: true
  # Never read, in any folder, beside hidden files and what .gitignore names. Written as in .gitignore;
  # a folder's own patterns come after these, so `!*.svg` there brings one back. Credential files are
  # skipped whatever this list holds, unless a `!` pattern names them.
  ignore: [
    # Other people's code, and what tools make of yours.
    node_modules/, __pycache__/, site-packages/, bower_components/, "*.min.js", "*.min.css", "*.map",
    "*.lock", package-lock.json, pnpm-lock.yaml, go.sum,
    # Editors' lock files and backups, unfinished downloads, and the file manager's own.
    "~$*", "*~", "\\#*#", "*.swp", "*.tmp", "*.bak", "**/logseq/bak/", "*.part", "*.crdownload",
    Thumbs.db, desktop.ini, $RECYCLE.BIN/, lost+found/,
    # Drawings, which are text only to a program.
    "*.svg", "*.excalidraw", "*.drawio", "*.tldr",
  ]
  # The longest passage. They average two thirds of it: a paragraph and its example, and short enough
  # that a small model can read several.
  passage_bytes: 800
  # Of a text file, and of the text in a document. Ten long novels; anything larger is a log or a dump.
  max_text_megabytes: 32
  # No person writes a longer line: it is minified code or data.
  max_line_megabytes: 2
  # Of a PDF, DOCX, mailbox and the like, which are mostly pictures.
  max_document_megabytes: 512
  # The time and memory that a parser may spend on one file. A 500-page book needs a small part of each.
  parser_seconds: 120
  parser_megabytes: 2048
  # A file is read once it has been quiet for this long, so that a save in several steps is seen whole...
  settle_seconds: 0.3
  # ...or after this long, if it is never quiet. Deleted text keeps its vectors as long, in case it only moved.
  max_settle_seconds: 10
  # How often to check whether a folder has gone or returned, and to scan one that raises no events.
  poll_seconds: 5
  # How often to scan the others anyway, in case an event was lost.
  rescan_seconds: 900
  # Passages embedded and stored at once: enough to keep the cores busy, and little to lose on quitting.
  embedding_batch: 16
  # What an embedder expects before a query and a passage, and about the cosine that it gives to unrelated
  # texts. The first entry that is part of its name applies; with none, there is no prefix and that cosine is 0.
  embedder_families:
    - { name_contains: e5-, query: "query: ", passage: "passage: ", unrelated: 0.72 }
    - { name_contains: bge-, query: "Represent this sentence for searching relevant passages: ", passage: "", unrelated: 0.45 }
    - { name_contains: arctic-embed, query: "Represent this sentence for searching relevant passages: ", passage: "", unrelated: 0.4 }

learning:
  # The one switch for all learning. While it is off, no weights file changes unless you order it.
  enabled: true
  # Learn from the watched folders.
  folders: true
  # Learn from your own words in chat. Turning it on never reaches back to earlier turns.
  chat: false
  # AdamW's rate, and the most that the controller will use. docs/learning.md shows how it was chosen.
  rate: 1.0e-4
  # Tokens in one step. Most notes fit in one, and a longer step would give way to you more slowly.
  window: 384
  # Text read between two checks. Less spends more time checking; more loses more to an interruption.
  save_every_kb: 64
  # Replay steps for each step on new text.
  replay: 0.33
  # The same for a chat turn. The optimiser takes as long a stride on one sentence as on a page.
  chat_replay: 1.0
  # The share of replay spent on your earlier text. The rest hold the model to its untouched trunk.
  own_replay: 0.25
  # Blocks of your earlier text that are kept for that.
  replay_samples: 512
  # Chat is learned after this many turns, or once the oldest has waited this long.
  chat_turns: 6
  chat_wait_seconds: 600
  # Quiet time after a change before learning starts, so that a burst of saves is read once.
  settle_seconds: 3
  # The share of the cores that background work may use, at the lowest priority.
  processor_share: 0.5
  # Whether background learning goes on while the machine runs on its battery.
  on_battery: false
  # Experts kept in memory beside the resident ones. The rest are paged from disk.
  cached_experts: 2
  # On a GPU, further experts stay in its memory up to this size. It holds the `reference` preset's first
  # pool, and leaves room for training on an 8 GB GPU.
  gpu_cache_mb: 1500
  # Past this, the oldest snapshots keep only their record. The first, the current, its parent and
  # pinned ones are never dropped.
  disk_budget_mb: 4000
  optimiser:
    # A short second memory suits steps that each see one note.
    betas: [0.9, 0.95]
    epsilon: 1.0e-8
    decay: 0.1
    clip: 1.0
    # Losses that spread a window over the resident experts, and texts over the whole pool.
    # Without them a few experts take everything.
    balance_within: 0.01
    balance_across: 0.001
    # The pull on a byte trunk's halting toward stopping once it is sure. At 0.01 the first rows win
    # early, and the deep ones never learn the hard bytes.
    halting_prior: 0.1
  controller:
    # The least share of the rate that it will ease down to.
    floor: 0.05
    # How much a check weighs against the next, in the slow and the fast trend of the gains.
    memories: [0.97, 0.85]
    # A trend is clear from this many standard errors.
    clear: 2.2
    # What one full save multiplies the rate by, without a clear trend and with one.
    ease: 0.9
    raise: 1.1
    # A save that moves the held-out loss by less than this, in nats per byte, had too low a rate.
    still: 0.0005
    # A rise in held-out loss of this much that holds for two checks means new material, and doubles the rate.
    jump: 0.15
    # A young byte trunk's rate is multiplied by `young_ease` after each save that gains less than
    # `young_gain`, in nats per byte. It is grown once that has brought it down to `byte.rate`.
    young_ease: 0.75
    young_gain: 0.025

gate:
  # The drift allowed, in nats per byte: on the mean of what was not read, and on any one subject.
  mean_budget: 0.01
  subject_budget: 0.03
  # Above this share of a budget, the next candidate spends extra replay on winning it back.
  repair_above: 0.6
  # The most of a subject that is held out, in blocks of up to this size.
  held_out_share: 0.1
  block_bytes: 600
  # Caps on your held-out blocks, so that a check costs the same on any vault. One that is too close to a
  # budget to call scores up to four times as many.
  blocks_per_subject: 16
  blocks_per_check: 32
  # Top-level folders smaller than this are judged together: alone they would have too few blocks.
  small_subject_kb: 100
  # A rejected candidate is tried again this often, each time at half the rate and with twice the replay.
  # Then its batch is halved until the file at fault stands alone and is set aside.
  retries: 2
  # A run ends after this many rejections.
  most_rejections: 12

# `perennial tune`. docs/tuning.md shows what these give.
tuning:
  # The width of the adapter's term beside each matrix, and the share of the top layers that have one.
  # The backward pass ends at the lowest. A model that has an adapter keeps that one's shape.
  rank: 16
  reach: 0.5
  # Each method's highest rate, and how often it trains on each example. The optimiser is learning's.
  # A second pass of sft taught a habit no better, in twice the time.
  sft: { rate: 2.0e-4, passes: 1 }
  dpo: { rate: 2.0e-5, passes: 1 }
  distill: { rate: 1.0e-4, passes: 1 }
  # A handful of examples gets more passes, until it has had this many steps.
  least_steps: 60
  # Short steps on general prose for each step on an example. They hold the model to what it predicted before.
  replay: 0.25
  # The higher this is, the sooner dpo counts a pair as learned, and the less the model moves.
  beta: 0.1
  # The most that the student writes for one prompt in distill. Writing is the slow part.
  written_tokens: 64
  # Longer examples are left out, and listed. Memory grows with the longest that is trained on.
  longest_tokens: 1536
  # A file is read whole, and this much would take a laptop days.
  largest_file_mb: 100
  # The share gate.held_out_share of the prompts is held out, but no more than this many.
  most_held_out: 24
  # The drift allowed, in nats per byte: on the mean, on any one subject, and on the general chats, which
  # a new way of talking is bound to predict less well.
  mean_budget: 0.03
  subject_budget: 0.08
  chat_budget: 0.5

# The shape of a new pool. A snapshot keeps the shape that its pool began with.
pool:
  # Experts in all, those resident at once, and those that one position uses at one site.
  experts: 12
  resident: 8
  top: 2
  # An expert's hidden width. Wider ones learn faster and slow every written token.
  hidden: 128
  # The pool adds to the residual stream at this many places, spread over this share of the top layers.
  # The backward pass ends at the lowest.
  sites: 4
  reach: 0.5
  # A text chooses its experts after its first chunk, and again after every further one, in tokens.
  first_chunk: 32
  chunk: 256
  # After that first choice, an outsider needs this much more demand than the weakest resident, and a
  # newcomer stays for this many tokens.
  margin: 1.1
  dwell: 512

# How the pool changes size. Clocks count the text learned from; a byte preset has its own two.
growth:
  # This often, idle experts are pruned and then one is born, if no brake below is on.
  every_kb: 100
  # An expert that nothing has addressed for this long is pruned, and is dying after this share of it.
  # A newborn is on trial for as long. Longer, and none ever goes: the balance losses give even the least
  # wanted a turn about this often.
  survival_kb: 100
  dying_after: 0.65
  # A newborn takes its hidden units from this many experts. Clones and random experts are never chosen.
  parents: 16
  # Room: the most that one snapshot's experts and their moments may take on disk.
  pool_budget_mb: 8000
  # Used: the largest share of the pool that may be dying.
  most_dying: 0.35
  # Earning: the least share of the experts just past their trial that must not be dying.
  least_earning: 0.35
  # Fits: the most experts on trial at once.
  most_on_trial: 50
  # Honest: the most that held-out loss may exceed training loss, in nats per byte. Past it, more
  # experts would only memorise.
  widest_gap: 0.4

# The byte trunk, which starts from nothing.
byte:
  # The one that a new home gets: `small` suits a laptop's processor.
  preset: small
  # Takes the place of `learning.rate` once the model is grown; mini-AGI's rate for adding files or chat.
  rate: 5.0e-5
  # The share of the rate at which a grown trunk learns. A fast trunk is what makes the model forget.
  trunk_share: 0.1
  # Replay steps for each step on new text. All it knows is your earlier text, so it needs more than a
  # pretrained trunk does.
  replay: 2.0
  # It has no general text to be checked on, and is quick to score, so a check uses more of yours.
  blocks_per_check: 64
  # A preset's `trunk` gives its width, the hidden width of its two dense blocks, the mean and the most
  # rows of a training step, and its first and longest context. Its `pool` is as above, with the one site
  # in the recurrent block. `young_rate` holds until the held-out loss levels off. It is reached over
  # `warm_up_steps`: begun at full rate, a new trunk collapses to predicting letter frequencies.
  tiny:
    trunk: { width: 64, dense_hidden: 128, mean_rows: 2, most_rows: 3, context: [128, 256] }
    pool: { experts: 8, resident: 4, top: 2, hidden: 32, sites: 1, reach: 1, first_chunk: 16, chunk: 64, margin: 1.1, dwell: 128 }
    young_rate: 3.0e-3
    warm_up_steps: 60
    save_every_kb: 32
    cached_experts: 2
    grow_every_kb: 20
    survival_kb: 100
  small:
    trunk: { width: 192, dense_hidden: 512, mean_rows: 5, most_rows: 8, context: [512, 1024] }
    pool: { experts: 32, resident: 16, top: 4, hidden: 128, sites: 1, reach: 1, first_chunk: 32, chunk: 256, margin: 1.1, dwell: 512 }
    young_rate: 1.0e-3
    warm_up_steps: 200
    save_every_kb: 300
    cached_experts: 24
    # Short, since even the least wanted of fifty experts is addressed about every 50 kB.
    grow_every_kb: 200
    survival_kb: 100
  reference:
    trunk: { width: 512, dense_hidden: 1408, mean_rows: 13.8, most_rows: 24, context: [2048, 4096] }
    pool: { experts: 64, resident: 32, top: 8, hidden: 2048, sites: 1, reach: 1, first_chunk: 128, chunk: 1024, margin: 1.1, dwell: 2048 }
    young_rate: 3.0e-4
    warm_up_steps: 100
    save_every_kb: 500
    cached_experts: 4
    grow_every_kb: 2000
    survival_kb: 100000

memory:
  # Whether what you say in a chat is remembered in other chats. Off until you choose; turning it on
  # never reaches back to earlier messages.
  remember: false
  # In bytes. A longer message is taken to be pasted, and only its first line is remembered.
  longest_message: 4000

retrieval:
  # How far down the keyword list and the vector list to read before fusing them.
  candidates: 50
  # The weight of each list in the fusion; 0 turns that search off. The fused rank chooses what the reranker
  # reads, and without one it is the order.
  keyword_weight: 1.0
  vector_weight: 1.5
  # Added to each rank. Small, so that a first place in one list alone still counts for much.
  rank_constant: 3
  # How many passages, and how many claims, the reranker reads. Each passage costs about 20 ms.
  reranked: 16
  # What each signal adds to the reranker's logit at full strength. A logit spans about -11 to 11.
  # The vectors' similarity counts for much, since the reranker leans on shared words; the rest settle near ties.
  # Without a reranker, similarity and coverage act only through the fused rank.
  weights: { similarity: 20.0, coverage: 2.0, entity: 1.0, date: 2.0, recency: 0.3, importance: 0.6, confidence: 1.0 }
  # The age at which the recency signal has halved.
  half_life_days: 180
  # What a result loses for having the same words as a better one (maximal marginal relevance).
  diversity: 2.0
  # The most sources that one answer is given; 0 answers without notes or memory.
  results: 8
  # A text's support is the reranker's logit, plus these weights times the share of the question's words that it
  # holds and times its similarity less 0.4. docs/answers.md says how the thresholds were chosen.
  support:
    coverage_weight: 6.0
    similarity_weight: 20.0
    # Taken off the logit of a text that holds none of the words; twice if it shares one like "favourite",
    # and then its similarity adds nothing.
    unmatched: 1.5
    # With less than this, a question about you is declined.
    memory: -2.5
    note: -2.0
    # With less support or less similarity than this, a general question is answered without notes.
    general: -6.0
    general_similarity: 0.3
    # With less similarity than this, two phrases like "car insurance" and "home insurance" are different things.
    same_kind: 0.77
    # With this much, a note is quoted whenever the model's answer to a general question strays from it.
    certain: 3.0
    # Further sources are used only if they score within this of the best.
    margin: 8.0
  # The most matches that "list all..." offers.
  listed_matches: 500

chat:
  # The budget for the persona card, the chat so far, the evidence and your message. A chat that is
  # reopened is read again in full, which at this size takes the default model about 12 s.
  context_tokens: 3072
  # Of that, for evidence: about three passages. It is never cached, so it sets the wait for the first word.
  evidence_tokens: 600
  # Given more memories than this, a small model mixes them up.
  memories_shown: 3
  # The longest reply, and the longest that cites notes. Small models drift from their sources as they go on.
  reply_tokens: 640
  cited_reply_tokens: 160
  # How long a model that can think may do so before it has to reply; 0 turns thinking off. It comes on top
  # of reply_tokens, and is all waiting: a quarter of a minute at 20 tokens a second.
  thinking_tokens: 320
  # 0 is greedy, so that the same snapshot always gives the same reply.
  temperature: 0.0
  # For "regenerate", which has to give another, and for the byte trunk, which loops when greedy.
  sampling_temperature: 0.7
  # Keeps a greedy reply from looping. Replies from notes get none, since they should repeat their sources.
  repetition_penalty: 1.1
  # Answer with the source's own words instead of the model's: instant, and never invented.
  quote_only: false
  # How many near matches a declined question offers.
  nearest_matches: 3
  # Larger inputs are refused at once. A summary takes the default model about 2 s a kB.
  longest_message_kb: 2000
  longest_summary_kb: 1000
  largest_import_mb: 200
