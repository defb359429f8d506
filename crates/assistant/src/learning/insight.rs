//! Ways to look at a model without changing it.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use engine::Tier;
use engine::corpus::{self, Piece};
use serde::Serialize;
use ts_rs::TS;

use super::blocks::{packed, paragraphs};
use super::regimen::{Regimen, is_byte};
use super::stored::State;
use super::training::Training;
use crate::{Assistant, Error, Result};

/// Fixed, so that scores stay comparable whatever the settings.
const SCORE_WINDOW: usize = 512;
/// A long file is turned into tokens this much at a time.
const SCORE_PIECE_BYTES: usize = 64_000;
const MAX_BENCH_BATCH_SIZE: usize = 64;
const CONTINUATION_TOKENS: usize = 40;
const LONGEST_OPENING_BYTES: usize = 4000;

#[derive(Debug, Clone, Serialize, TS)]
pub struct Score {
    pub path: PathBuf,
    pub nats_per_byte: f64,
    pub bytes: usize,
    /// On a byte trunk, the mean rows taken by bytes that cost under one nat, and by the rest.
    pub rows: Option<[f64; 2]>,
}

/// A held-out passage of the owner's, with where a snapshot predicts it better than the untouched trunk.
#[derive(Debug, Clone, Serialize, TS)]
pub struct Showcase {
    pub origin: String,
    pub spans: Vec<Span>,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct Span {
    pub text: String,
    /// In nats; below zero where the snapshot does worse.
    pub gain: f32,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct PoolMap {
    pub experts: Vec<ExpertView>,
    /// How many have been pruned so far.
    pub pruned: usize,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct ExpertView {
    pub id: u32,
    /// Where the served model has it now.
    pub tier: Tier,
    /// How many positions have chosen it in training.
    pub addressed: u64,
    /// How many bytes the model had read when it was born; zero for those that the pool began with.
    pub born: u64,
    pub on_trial: bool,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct Speeds {
    pub prefill_tokens_per_s: f64,
    pub decode_tokens_per_s: f64,
    /// The total over a batch, if one was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch_decode_tokens_per_s: Option<f64>,
    pub kernels: &'static str,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct ByteSpeeds {
    pub read_bytes_per_s: f64,
    pub write_bytes_per_s: f64,
    pub kernels: &'static str,
}

impl Assistant {
    /// The served weights' loss on each file or folder.
    pub fn score(&self, paths: &[PathBuf]) -> Result<Vec<Score>> {
        self.or_on_processor(|| self.score_each(paths))
    }

    fn score_each(&self, paths: &[PathBuf]) -> Result<Vec<Score>> {
        let files = paths.iter().map(|path| self.files_under(path)).collect::<Result<Vec<_>>>()?;
        let snapshot = self.current_snapshot()?;
        let (trunk, mut model) = (self.trunk_for(&snapshot.base)?, self.open_snapshot(&snapshot)?);
        let mut score = |path: &PathBuf, files: Vec<PathBuf>| {
            let (mut nats, mut bytes, mut why) = (0.0, 0, String::new());
            let mut easy_and_hard = [(0.0, 0.0f64); 2];
            for file in files {
                let text = self
                    .read_for_learning(&file)
                    .map_err(|skipped| why = skipped.reason)
                    .map(|file| file.text);
                for piece in
                    packed(paragraphs(&text.unwrap_or_default(), SCORE_PIECE_BYTES), SCORE_PIECE_BYTES)
                {
                    for excerpt in trunk.excerpts(&piece, SCORE_WINDOW.min(trunk.assured_context()))? {
                        if self.stopping() {
                            return Err(Error::Cancelled);
                        }
                        bytes += excerpt.bytes();
                        for (loss, rows) in model.effort(&excerpt)? {
                            let (sum, count) = &mut easy_and_hard[usize::from(loss >= 1.0)];
                            (nats, *sum, *count) =
                                (nats + f64::from(loss), *sum + f64::from(rows), *count + 1.0);
                        }
                    }
                }
            }
            if bytes == 0 {
                return Err(Error::Invalid(
                    format!("{} holds no text to score. {why}", path.display()).trim_end().into(),
                ));
            }
            let rows =
                is_byte(&snapshot.base).then(|| easy_and_hard.map(|(sum, count)| sum / count.max(1.0)));
            Ok(Score {
                path: crate::library::resolved(path),
                nats_per_byte: nats / bytes as f64,
                bytes,
                rows,
            })
        };
        paths.iter().zip(files).map(|(path, files)| score(path, files)).collect()
    }

    /// The first held-out passage of what the snapshot read, or else of anything; never picked for its result.
    pub fn showcase(&self, snapshot: &str) -> Result<Option<Showcase>> {
        let manifest = self.weights.manifest(snapshot)?;
        let blocks = self.database.held_out_blocks()?.into_iter().filter(|block| block.message.is_none());
        let unread = |origin: &str| !manifest.sources.iter().any(|source| source.origin == origin);
        let Some(block) = blocks.min_by_key(|block| unread(&block.origin)) else { return Ok(None) };
        let trunk = self.trunk_for(&manifest.base)?;
        let excerpts = trunk.excerpts(&block.text, trunk.assured_context())?;
        let savings = |model: &mut engine::Model| {
            Ok(excerpts.iter().map(|excerpt| model.savings(excerpt)).collect::<Result<Vec<_>, _>>()?)
        };
        let (mut spans, mut rest) = (Vec::<Span>::new(), block.text.as_str());
        for (bytes, gain) in self.or_on_processor(|| self.with_snapshot(snapshot, savings))?.concat() {
            let text;
            (text, rest) = rest.split_at(rest.ceil_char_boundary(bytes));
            match spans.last_mut() {
                // A character may take several tokens.
                Some(last) if text.is_empty() => last.gain += gain,
                _ => spans.push(Span { text: text.into(), gain }),
            }
        }
        Ok(Some(Showcase { origin: block.origin, spans }))
    }

    /// How a snapshot would go on from the start of a sentence.
    pub fn continue_text(&self, snapshot: &str, text: &str) -> Result<String> {
        if text.len() > LONGEST_OPENING_BYTES {
            return Err(Error::Invalid(format!(
                "The text to continue can have {LONGEST_OPENING_BYTES} bytes at most."
            )));
        }
        self.or_on_processor(|| {
            self.with_snapshot(snapshot, |model| {
                Ok(model.continue_text(text.trim_end(), CONTINUATION_TOKENS)?)
            })
        })
    }

    /// Loads no model; it waits for a reply that is being written.
    pub fn pool_map(&self) -> Result<PoolMap> {
        let snapshot = self.current_snapshot()?;
        let served = self.learning.served.lock();
        let model = served.as_ref().filter(|(id, _)| *id == snapshot.id).map(|(_, model)| model);
        let (pool, growth) = (State::of(&snapshot)?.pool, Regimen::of(&snapshot, &self.settings())?.growth);
        let view = |expert: &engine::ExpertRecord| ExpertView {
            id: expert.id,
            tier: model.map_or(Tier::Disk, |model| model.tier(expert.id)),
            addressed: expert.addressed,
            born: expert.born,
            on_trial: growth.on_trial(expert, pool.bytes),
        };
        Ok(PoolMap { experts: pool.experts.iter().map(view).collect(), pruned: pool.pruned.len() })
    }

    /// Times a copy of the byte trunk with every byte taking `rows` rows: whole training steps, and 128 bytes written.
    pub fn bench_bytes(&self, rows: usize, window: usize) -> Result<ByteSpeeds> {
        if !self.on_byte_trunk() || !(16..=65_536).contains(&window) {
            return Err(Error::Invalid(
                "Rows and a window of at least 16 bytes are for timing a byte trunk.".into(),
            ));
        }
        self.require_writer()?;
        let (_running, snapshot) = (self.take_over_learning(), self.current_snapshot()?);
        let Training { model, regimen, .. } = Training::begin(self, &snapshot, Vec::new())?;
        // The CPU takes thirty steps at a window of 512, and fewer of a longer one.
        let fewest = if model.hardware() == engine::Hardware::Cpu { 2 } else { 60 };
        let steps = 1 + (30 * 512 * 512 / (window * window)).min(30).max(fewest);
        let prose = corpus::replay()
            .into_iter()
            .flat_map(|(_, piece)| if let Piece::Prose(text) = piece { text } else { "" }.chars());
        let text: String = prose.filter(char::is_ascii).cycle().take(steps * window).collect();
        let kernels = model.hardware().get_kernel_name();
        let speed = model.measure_training(&text, (rows, window), &regimen.pace, 128)?;
        Ok(ByteSpeeds { read_bytes_per_s: speed.reading, write_bytes_per_s: speed.writing, kernels })
    }

    /// The median of three timings of a prompt of this many tokens, and of 64 tokens written from an empty context.
    /// With `batch_size`, it also times that many such sequences at once.
    pub fn bench(&self, prompt: NonZeroUsize, batch_size: Option<usize>) -> Result<Speeds> {
        if batch_size.is_some_and(|size| !(1..=MAX_BENCH_BATCH_SIZE).contains(&size)) {
            return Err(Error::Invalid(format!("A batch has from 1 to {MAX_BENCH_BATCH_SIZE} sequences.")));
        }
        self.with_model(|model| {
            model.measure_speed(32, 1)?;
            let mut run = || model.measure_speed(prompt.get(), 64);
            let runs = [run()?, run()?, run()?];
            let median = |mut speeds: [f64; 3]| *speeds.select_nth_unstable_by(1, f64::total_cmp).1;
            let measure_batch = |size| -> Result<f64> {
                let mut run = || model.measure_batch_speed(size, 64);
                Ok(median([run()?, run()?, run()?]))
            };
            Ok(Speeds {
                batch_decode_tokens_per_s: batch_size.map(measure_batch).transpose()?,
                prefill_tokens_per_s: median(runs.map(|speed| speed.reading)),
                decode_tokens_per_s: median(runs.map(|speed| speed.writing)),
                kernels: model.hardware().get_kernel_name(),
            })
        })
    }
}
