//! The two trunks. Each gives the pool its places in a forward pass; all else is shared.

mod byte;
mod decoder;
mod gguf;
mod template;
mod vocabulary;

use std::path::Path;

pub use self::byte::ByteShape;
pub(crate) use self::byte::{ByteTrunk, Depth};
pub use self::decoder::Bits;
use self::decoder::Config;
pub(crate) use self::decoder::{Caches, Decoder};
use self::gguf::Gguf;
pub use self::vocabulary::{Message, Role};
pub(crate) use self::vocabulary::{ThoughtMarks, Vocabulary};
use crate::checkpoint::{Checkpoint, read_json};
use crate::{Hardware, Result};

/// Refuses a model that cannot run here, from a folder's `config.json` or a GGUF file's header alone.
/// Otherwise gives the number of weights that it holds in memory.
pub fn check_model(path: &Path) -> Result<u64> {
    Ok(if path.is_file() { Gguf::open(path)?.config()? } else { config_in(path)? }.parameters())
}

/// Refuses a model whose folder, with all but the weights in it, cannot set out a chat.
pub fn check_chat_template(folder: &Path) -> Result<()> {
    Vocabulary::load(folder, &config_in(folder)?).map(drop)
}

fn config_in(folder: &Path) -> Result<Config> {
    Config::parse(&read_json(&folder.join("config.json"))?)
}

pub struct Trunk {
    pub(crate) vocabulary: Vocabulary,
    pub(crate) body: Body,
    pub(crate) hardware: Hardware,
}

pub(crate) enum Body {
    Pretrained(Box<Decoder>),
    Byte(ByteTrunk),
}

impl Trunk {
    /// Loads a pretrained model's folder or GGUF file. `cache` belongs to this model alone; its weights are
    /// packed there once.
    pub fn load(path: &Path, bits: Bits, cache: &Path, hardware: Hardware) -> Result<Self> {
        let (config, checkpoint, vocabulary) = if path.is_file() {
            Gguf::open(path)?.read()?
        } else {
            let config = config_in(path)?;
            let (checkpoint, vocabulary) = (Checkpoint::open(path)?, Vocabulary::load(path, &config)?);
            (config, checkpoint, vocabulary)
        };
        let decoder = Decoder::load(config, &checkpoint, &vocabulary, bits, cache, hardware)?;
        Ok(Self { vocabulary, body: Body::Pretrained(Box::new(decoder)), hardware })
    }

    /// A byte trunk is only a shape: its weights learn, and so belong to each snapshot.
    pub fn byte(shape: ByteShape, hardware: Hardware) -> Result<Self> {
        Ok(Self { vocabulary: Vocabulary::of_bytes()?, body: Body::Byte(ByteTrunk::new(shape)?), hardware })
    }

    /// The longest window that every snapshot of this trunk can read.
    pub fn assured_context(&self) -> usize {
        match &self.body {
            Body::Pretrained(decoder) => decoder.context_limit(),
            Body::Byte(byte) => byte.shape.context[0],
        }
    }

    pub(crate) fn longest_context(&self) -> usize {
        match &self.body {
            Body::Pretrained(decoder) => decoder.context_limit(),
            Body::Byte(byte) => byte.shape.context[1],
        }
    }

    /// How many key-value caches a text needs.
    pub(crate) fn caches(&self) -> usize {
        match &self.body {
            Body::Pretrained(decoder) => decoder.depth(),
            Body::Byte(byte) => byte.caches(),
        }
    }
}
