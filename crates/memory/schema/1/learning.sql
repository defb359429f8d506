-- What learning keeps beside the weights. `source` is a content hash, `origin` a path or "chat:<id>".

-- Held-out blocks, and a bounded sample of trained ones for replay. A chat turn's words are not copied
-- here, so whatever erases or withdraws the message takes them away too.
CREATE TABLE blocks (
    id       INTEGER PRIMARY KEY,
    held_out INTEGER NOT NULL,
    hash     TEXT NOT NULL,
    subject  TEXT NOT NULL,
    source   TEXT NOT NULL,
    origin   TEXT NOT NULL,
    message  INTEGER REFERENCES messages ON DELETE CASCADE,
    text     TEXT,
    UNIQUE (held_out, hash)
) STRICT;
CREATE INDEX blocks_by_message ON blocks (message) WHERE message IS NOT NULL;

-- Fingerprints of paragraphs read: an edit is learned only where it is new, and is never held out.
CREATE TABLE paragraphs (
    fingerprint INTEGER NOT NULL,
    source      TEXT NOT NULL,
    PRIMARY KEY (fingerprint, source)
) STRICT, WITHOUT ROWID;

-- Sources that background learning leaves alone, for the model whose first snapshot is `root`.
CREATE TABLE set_aside (
    root   TEXT NOT NULL,
    source TEXT NOT NULL,
    origin TEXT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (root, source)
) STRICT;

CREATE TABLE rejections (
    id     INTEGER PRIMARY KEY,
    record TEXT NOT NULL  -- JSON
) STRICT;
