use perennial_ingest::{Content, Document, Limits, Passage, Reader, Skip};

pub const LIMITS: Limits = Limits {
    text_megabytes: 32.0,
    line_megabytes: 2.0,
    document_megabytes: 512.0,
    parser_seconds: 120.0,
    parser_megabytes: 2048.0,
};
pub const PASSAGE_BYTES: usize = 400;

pub fn content(name: &str, bytes: impl AsRef<[u8]>) -> Result<Content, Skip> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, bytes).unwrap();
    Content::load(&path, &LIMITS)
}

pub fn read(name: &str, bytes: impl AsRef<[u8]>) -> Result<Document, Skip> {
    Reader::new(LIMITS).read(&content(name, bytes)?, &|| false)
}

#[track_caller]
pub fn text(name: &str, bytes: impl AsRef<[u8]>) -> String {
    read(name, bytes).unwrap().text
}

#[track_caller]
pub fn passages(name: &str, bytes: impl AsRef<[u8]>) -> Vec<Passage> {
    read(name, bytes).unwrap().passages(PASSAGE_BYTES)
}

#[track_caller]
pub fn holding<'a>(passages: &'a [Passage], phrase: &str) -> &'a Passage {
    let found = passages.iter().find(|passage| passage.text.contains(phrase));
    found.unwrap_or_else(|| panic!("{phrase:?} is in none of {passages:#?}"))
}
