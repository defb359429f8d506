//! Removing or moving a whole store file by file, so that other files in its directory stay. Both can be repeated
//! after an interruption.

use std::fs;
use std::path::Path;

use crate::layout::Layout;
use crate::{Error, Result};

pub fn remove_store(root: &Path) -> Result<()> {
    let layout = Layout::create(root)?;
    layout.remove_temporaries()?;
    for file in layout.list_own_files()?.iter().rev().map(|relative| root.join(relative)) {
        fs::remove_file(&file).map_err(Error::io(&file))?;
    }
    layout.remove_empty_directories();
    Ok(())
}

pub fn move_store(source: &Path, destination: &Path) -> Result<()> {
    Layout::create(destination)?;
    for relative in Layout::create(source)?.list_own_files()? {
        let file = source.join(&relative);
        fs::rename(&file, destination.join(relative)).map_err(Error::io(&file))?;
    }
    Ok(())
}
