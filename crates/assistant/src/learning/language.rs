//! Tells language from noise with the frozen trunk. Text is noise if its loss is high and shuffling its words
//! does not raise that loss. Both thresholds are relative to the trunk's losses on built-in prose.

use std::sync::Arc;

use engine::corpus::{self, Piece};
use engine::{Model, Trunk};
use rand::prelude::*;
use unicode_segmentation::UnicodeSegmentation;

use crate::Result;

pub(super) const NOT_LANGUAGE: &str =
    "It does not read as language: the model predicts it no better than the same words in random order.";

/// Every text is scored on this many bytes. A shorter one is left to the gate.
const SCREENING_BYTES: usize = 200;
/// A text with a high loss is compared with its shuffled copy on this many bytes.
const COMPARISON_BYTES: usize = 1000;
/// A loss is high from this multiple of the loss on built-in prose.
const HIGH_LOSS_RATIO: f64 = 1.4;
/// Language has at least this share of the order gain of built-in prose.
const MIN_ORDER_GAIN_RATIO: f64 = 0.2;
/// A trunk with a lower order gain on built-in prose, in nats per byte, cannot tell language from noise.
const MIN_REFERENCE_ORDER_GAIN: f64 = 0.1;
/// A text with longer words on average is shuffled by grapheme, as it is in a script that has no spaces.
const MAX_MEAN_WORD_BYTES: usize = 24;

pub(super) struct LanguageFilter {
    model: Model,
    high_loss: f64,
    min_order_gain: f64,
}

impl LanguageFilter {
    /// `None` if the trunk of `model` cannot tell language from noise.
    pub(super) fn calibrate(model: Model) -> Result<Option<Self>> {
        let prose = corpus::replay().into_iter().find_map(|(_, piece)| match piece {
            Piece::Prose(text) => Some(text),
            Piece::Chat(_) => None,
        });
        let prose = prose.unwrap_or_default();
        let high_loss = HIGH_LOSS_RATIO * measure_loss(&model, take_middle(prose, SCREENING_BYTES))?;
        let order_gain = measure_order_gain(&model, take_middle(prose, COMPARISON_BYTES))?;
        let filter = Self { model, high_loss, min_order_gain: MIN_ORDER_GAIN_RATIO * order_gain };
        Ok((order_gain >= MIN_REFERENCE_ORDER_GAIN).then_some(filter))
    }

    pub(super) fn is_noise(&self, text: &str) -> Result<bool> {
        Ok(text.trim().len() >= SCREENING_BYTES
            && measure_loss(&self.model, take_middle(text, SCREENING_BYTES))? > self.high_loss
            && measure_order_gain(&self.model, take_middle(text, COMPARISON_BYTES))? < self.min_order_gain)
    }
}

/// The frozen trunk's loss, in nats per byte.
fn measure_loss(model: &Model, text: &str) -> Result<f64> {
    let trunk: &Arc<Trunk> = model.trunk();
    let excerpts = trunk.excerpts(text, trunk.assured_context())?;
    let nats = excerpts.iter().map(|excerpt| model.untouched_loss(excerpt)).sum::<Result<f64, _>>()?;
    Ok(nats / text.len().max(1) as f64)
}

/// The rise in loss when the words of `text` are shuffled.
fn measure_order_gain(model: &Model, text: &str) -> Result<f64> {
    let mut units: Vec<_> = text.split_inclusive(char::is_whitespace).collect();
    if text.len() > MAX_MEAN_WORD_BYTES * units.len() {
        units = text.graphemes(true).collect();
    }
    units.shuffle(&mut StdRng::seed_from_u64(0));
    Ok(measure_loss(model, &units.concat())? - measure_loss(model, text)?)
}

fn take_middle(text: &str, max_bytes: usize) -> &str {
    let rest = &text[text.floor_char_boundary(text.len().saturating_sub(max_bytes) / 2)..];
    &rest[..rest.floor_char_boundary(max_bytes)]
}
