//! Training the adapter. The trunk and the pool stay as they are, and gradients pass through both.

use std::cell::{Cell, RefCell};

use candle_core::{D, Tensor, Var};
use kernels::{Target, head_losses};

use super::context::Context;
use super::{Excerpt, Model, Network};
use crate::adapter::Adapter;
use crate::optimiser::Parameter;
use crate::trunk::{Body, Caches, Decoder};
use crate::{Decoding, Error, Message, Optimiser, Result, Shelf, Trunk};

/// One step's worth of teaching. Each kind has its own loss.
pub enum Example<'a> {
    /// The cross-entropy of the excerpt's replies, per token.
    Demonstration(Excerpt),
    /// Direct preference optimisation: how far the model falls short of favouring `chosen` more than it did.
    Preference(Preference),
    /// The model replies, and the loss is its divergence from `teacher` along that reply, per token.
    Prompt(Prompt<'a>),
    /// The divergence from what the model predicted before tuning, per token.
    Replay(Excerpt),
}

pub struct Preference {
    chosen: Excerpt,
    rejected: Excerpt,
    beta: f64,
    /// The log-odds of `chosen` before tuning, from when they are first needed.
    reference: Cell<Option<f64>>,
}

pub struct Prompt<'a> {
    messages: Vec<Message>,
    teacher: &'a Trunk,
    reply_tokens: usize,
    /// The reply for the next step on this prompt, once it has been sampled.
    training_reply: RefCell<Option<String>>,
    /// The reply of the model before tuning. Replies differ far more than two models do on one reply, so every loss is
    /// taken on this one.
    reference_reply: RefCell<Option<String>>,
}

impl Prompt<'_> {
    fn get_reply(&self, learning: bool) -> &RefCell<Option<String>> {
        if learning { &self.training_reply } else { &self.reference_reply }
    }
}

impl<'a> Example<'a> {
    pub fn prompt(messages: Vec<Message>, teacher: &'a Trunk, reply_tokens: usize) -> Self {
        let (training_reply, reference_reply) = Default::default();
        Self::Prompt(Prompt { messages, teacher, reply_tokens, training_reply, reference_reply })
    }

    /// The higher `beta`, the sooner a pair counts as learned, and the less the model moves.
    pub fn preference([chosen, rejected]: [Excerpt; 2], beta: f64) -> Self {
        Self::Preference(Preference { chosen, rejected, beta, reference: Cell::new(None) })
    }
}

/// A loss and, when learning, its gradient for each of the adapter's tensors.
pub(crate) struct Slope {
    pub loss: f64,
    pub gradients: Vec<Tensor>,
}

/// A model whose adapter is being trained.
pub struct Tuner {
    pub(crate) model: Model,
    parameters: Vec<Parameter>,
    /// The adapter before this run. Putting it back for a moment is all that the reference model costs.
    reference: Adapter,
    steps: u64,
}

impl Trunk {
    fn decoder(&self) -> Result<&Decoder> {
        match &self.body {
            Body::Pretrained(decoder) => Ok(decoder),
            Body::Byte(_) => Err(Error::Unsupported("a byte trunk has no adapter".into())),
        }
    }

    /// Whether each token means the same to both, so that this one can score what `student` writes.
    pub fn can_teach(&self, student: &Self) -> Result<bool> {
        let tokens = |trunk: &Self| trunk.vocabulary.tokenizer.get_vocab(true);
        Ok(self.decoder()?.head.matrix.shape().0 == student.decoder()?.head.matrix.shape().0
            && tokens(self) == tokens(student))
    }

    /// This trunk's own log-probabilities wherever the excerpt predicts.
    fn predictions(&self, excerpt: &Excerpt) -> Result<Tensor> {
        let (decoder, tokens, plain) = (self.decoder()?, excerpt.inputs(), &Adapter::default());
        let x = decoder.run(
            tokens,
            decoder.embed(tokens)?,
            0..decoder.depth(),
            &mut Caches::None,
            plain,
            |_, x| Ok(x),
        )?;
        log_probabilities(decoder, &excerpt.predicting(&decoder.finish(&x)?)?)
    }
}

fn log_probabilities(decoder: &Decoder, states: &Tensor) -> Result<Tensor> {
    let logits = decoder.head.forward(states)?;
    let shifted = logits.broadcast_sub(&logits.detach().max_keepdim(D::Minus1)?)?;
    Ok(shifted.broadcast_sub(&shifted.exp()?.sum_keepdim(D::Minus1)?.log()?)?)
}

impl Tuner {
    /// Goes on from the model's adapter, or gives it a new one of this rank and reach. The moments start afresh, since
    /// the last run may have had another loss.
    pub fn begin(mut model: Model, rank: usize, reach: f64) -> Result<Self> {
        let decoder = model.trunk.decoder()?;
        if model.adapter.factors().is_empty() {
            model.adapter = Adapter::fresh(decoder, rank, reach)?;
        }
        let parameters =
            model.adapter.factors().iter().cloned().map(Parameter::new).collect::<Result<_>>()?;
        Ok(Self { reference: model.adapter.clone(), model, parameters, steps: 0 })
    }

    /// An example's loss, computed as the model would be served.
    pub fn loss(&mut self, example: &Example) -> Result<f64> {
        Ok(self.slope(example, false)?.loss)
    }

    /// Samples, in batches, the replies that the prompts among `examples` lack: with `learning` for their next steps, and
    /// otherwise for their losses. A step or a loss samples its own if this was not called.
    pub fn sample_replies(&mut self, examples: &[&Example], learning: bool) -> Result<()> {
        let prompts: Vec<_> = (examples.iter())
            .filter_map(|example| if let Example::Prompt(prompt) = example { Some(prompt) } else { None })
            .filter(|prompt| prompt.get_reply(learning).borrow().is_none())
            .collect();
        let requests: Vec<_> = (prompts.iter().zip(self.steps..))
            .map(|(prompt, step)| {
                let seed = if learning { step } else { 0 };
                (
                    &prompt.messages[..],
                    Decoding { temperature: 1.0, seed, ..Decoding::greedy(prompt.reply_tokens) },
                )
            })
            .collect();
        let generate = |tuner: &mut Self| {
            let replies = tuner.model.reply_in_batches(&requests);
            // The next prompt is read with another adapter.
            tuner.model.forget_prompt();
            replies
        };
        let replies = if learning { generate(self) } else { self.as_before(generate) }?;
        for (prompt, reply) in prompts.iter().zip(replies) {
            prompt.get_reply(learning).replace(Some(reply.text));
        }
        Ok(())
    }

    /// Takes one step, and tells whether the loss was finite.
    pub fn step(&mut self, example: &Example, optimiser: Optimiser, rate: f64) -> Result<bool> {
        self.steps += 1;
        let Slope { loss, gradients } = self.slope(example, true)?;
        let step = optimiser.step(rate, &gradients)?;
        for (parameter, gradient) in self.parameters.iter_mut().zip(&gradients) {
            parameter.step(gradient, step)?;
        }
        self.model.adapter =
            self.reference.with(self.parameters.iter().map(|both| both.weights.clone()).collect());
        Ok(loss.is_finite())
    }

    /// Writes the adapter, so that a model opened on this shelf is the tuned one.
    pub fn finish(self, shelf: &dyn Shelf) -> Result<()> {
        self.model.adapter.shelve(shelf)
    }

    pub(crate) fn slope(&mut self, example: &Example, learning: bool) -> Result<Slope> {
        match example {
            Example::Demonstration(excerpt) => self.surprise(excerpt, excerpt.targets().len(), learning),
            Example::Preference(pair) => self.preference(pair, learning),
            Example::Replay(excerpt) => {
                let before =
                    excerpt.predicting(&self.as_before(|tuner| tuner.model.served_states(excerpt))?)?;
                self.derive(excerpt, learning, |model, states| {
                    Ok(head_losses(&states, &model.trunk.decoder()?.head, Target::Teacher(&before))?
                        .mean_all()?)
                })
            }
            Example::Prompt(prompt) => {
                self.sample_replies(&[example], learning)?;
                let reply = if learning {
                    prompt.training_reply.take()
                } else {
                    prompt.reference_reply.borrow().clone()
                };
                let written = self.model.trunk.written_excerpt(
                    &prompt.messages,
                    &reply.unwrap_or_default(),
                    prompt.reply_tokens,
                )?;
                self.divergence(&written, prompt.teacher, learning)
            }
        }
    }

    /// The nats spent on an excerpt's targets, divided by `count`.
    fn surprise(&mut self, excerpt: &Excerpt, count: usize, learning: bool) -> Result<Slope> {
        self.derive(excerpt, learning, |model, states| {
            Ok((model.losses(&states, excerpt.targets())?.sum_all()? / count as f64)?)
        })
    }

    /// The loss depends on the two replies only through their log-odds. So each is derived alone, and memory
    /// holds the activations of one.
    fn preference(&mut self, pair: &Preference, learning: bool) -> Result<Slope> {
        let odds = |tuner: &mut Self| {
            Ok(tuner.surprise(&pair.rejected, 1, false)?.loss - tuner.surprise(&pair.chosen, 1, false)?.loss)
        };
        let reference = pair.reference.get().map_or_else(|| self.as_before(odds), Ok)?;
        pair.reference.set(Some(reference));
        let (chosen, rejected) =
            (self.surprise(&pair.chosen, 1, learning)?, self.surprise(&pair.rejected, 1, learning)?);
        let margin = pair.beta * (rejected.loss - chosen.loss - reference);
        let weight = pair.beta / (1.0 + margin.exp());
        let both = chosen.gradients.iter().zip(&rejected.gradients);
        Ok(Slope {
            loss: (-margin).max(0.0) + (-margin.abs()).exp().ln_1p(),
            gradients: both
                .map(|(chosen, rejected)| (chosen - rejected)? * weight)
                .collect::<Result<_, _>>()?,
        })
    }

    fn as_before<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let tuned = std::mem::replace(&mut self.model.adapter, self.reference.clone());
        let result = work(self);
        self.model.adapter = tuned;
        result
    }

    /// The reverse divergence, over the whole vocabulary: it costs the model most to favour what its teacher
    /// would never write.
    pub(crate) fn divergence(&mut self, written: &Excerpt, teacher: &Trunk, learning: bool) -> Result<Slope> {
        let taught = teacher.predictions(written)?.to_device(self.model.hardware().device())?;
        self.derive(written, learning, |model, states| {
            let own = log_probabilities(model.trunk.decoder()?, &states)?;
            Ok((own.exp()? * (own - taught)?)?.sum(D::Minus1)?.mean_all()?)
        })
    }

    /// `loss` is given the head's input wherever the excerpt predicts.
    fn derive(
        &mut self,
        excerpt: &Excerpt,
        learning: bool,
        loss: impl FnOnce(&Model, Tensor) -> Result<Tensor>,
    ) -> Result<Slope> {
        let (model, mut tracked) = (&mut self.model, Vec::new());
        let states = if learning {
            for factors in model.adapter.factors() {
                tracked.push(Var::from_tensor(factors)?.into_inner());
            }
            model.states_with(&model.adapter.with(tracked.clone()), excerpt.inputs())?
        } else {
            model.served_states(excerpt)?
        };
        let loss = loss(model, excerpt.predicting(&states)?)?;
        let mut store = loss.backward()?;
        let gradient = |factors| {
            store.remove(factors).ok_or_else(|| candle_core::Error::msg("the adapter got no gradient"))
        };
        let gradients = tracked.iter().map(gradient).collect::<Result<_, _>>()?;
        Ok(Slope { loss: loss.to_scalar::<f32>()?.into(), gradients })
    }
}

impl Model {
    /// Nothing is kept with the excerpt: there may be thousands.
    fn served_states(&mut self, excerpt: &Excerpt) -> Result<Tensor> {
        self.read(&mut Context::new(&self.trunk), excerpt.inputs(), None)
    }

    /// The head's input, ready for a backward pass. Slots are fixed until then, so the experts with which
    /// every text starts stand in for those that this one would choose.
    fn states_with(&mut self, adapter: &Adapter, tokens: &[u32]) -> Result<Tensor> {
        // A pool that has never learned adds exactly nothing.
        let adds = self.pool.state.steps > 0;
        let mut pass = adds.then(|| self.pool.begin(&self.pool.first_set(), false)).transpose()?;
        let Network::Pretrained(sited) = Network::of(&self.trunk, &self.pool.state.shape, adapter) else {
            unreachable!("a tuner begins only on a pretrained trunk")
        };
        sited.upper(tokens, sited.lower(tokens, &mut Caches::None)?, &mut Caches::None, pass.as_mut())
    }
}
