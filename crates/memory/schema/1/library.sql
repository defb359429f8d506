-- Paths are absolute. A file belongs to the deepest folder that holds it.
CREATE TABLE folders (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    path     TEXT NOT NULL UNIQUE,
    options  TEXT NOT NULL,               -- FolderOptions, as JSON
    paused   INTEGER NOT NULL AS (options ->> 'paused'),
    identity INTEGER NOT NULL             -- of the directory; tells an empty mount point from an emptied folder
) STRICT;

CREATE TABLE files (
    id       INTEGER PRIMARY KEY,
    folder   INTEGER NOT NULL REFERENCES folders ON DELETE CASCADE,
    path     TEXT NOT NULL UNIQUE,
    size     INTEGER NOT NULL,
    modified INTEGER NOT NULL,            -- seconds since 1970, when this content was saved
    stamp    INTEGER,                     -- digest of the metadata; NULL makes the next scan compare content
    recipe   INTEGER NOT NULL,            -- digest of the settings that it was read with
    hash     TEXT,                        -- NULL if the content was never read
    indexed  INTEGER NOT NULL,
    problem  TEXT,                        -- why it is not indexed, or what is missing from it
    title    TEXT NOT NULL,
    labels   TEXT NOT NULL                -- aliases and tags
) STRICT;
CREATE INDEX files_by_folder ON files (folder, indexed, path);

CREATE TABLE passages (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    file       INTEGER NOT NULL REFERENCES files ON DELETE CASCADE,
    position   INTEGER NOT NULL,
    key        INTEGER NOT NULL,          -- digest of the text that is embedded
    first_line INTEGER,
    last_line  INTEGER,
    page       INTEGER,
    date       TEXT,
    heading    TEXT NOT NULL,
    text       TEXT NOT NULL
) STRICT;
CREATE INDEX passages_by_file ON passages (file, key);
CREATE INDEX passages_by_key ON passages (key);

CREATE VIRTUAL TABLE passage_words USING fts5 (
    context, text, content = '', contentless_delete = 1,
    tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
);

-- Keyed by text, not by passage, so that moving, copying or editing a file embeds only what is new.
CREATE TABLE vectors (
    id    INTEGER PRIMARY KEY AUTOINCREMENT,
    key   INTEGER NOT NULL UNIQUE,
    scale REAL NOT NULL,
    codes BLOB NOT NULL                   -- one signed byte a dimension
) STRICT;

CREATE TABLE vector_state (
    embedder  TEXT NOT NULL,              -- that made every row of `vectors`
    deletions INTEGER NOT NULL            -- rises when rows go, so that copies in memory notice
) STRICT;
INSERT INTO vector_state VALUES ('', 0);

CREATE TABLE unembedded (
    passage  INTEGER PRIMARY KEY REFERENCES passages ON DELETE CASCADE,
    file     INTEGER NOT NULL,
    priority INTEGER NOT NULL
) STRICT;
CREATE INDEX unembedded_by_priority ON unembedded (priority DESC);

-- Keys that lost a passage. Their vectors wait for the next sweep, in case the text turns up elsewhere.
CREATE TABLE released_keys (key INTEGER PRIMARY KEY) STRICT;

CREATE TRIGGER release_passage AFTER DELETE ON passages BEGIN
    DELETE FROM passage_words WHERE rowid = old.id;
    INSERT INTO released_keys VALUES (old.key) ON CONFLICT DO NOTHING;
END;

-- What the owner asked to forget. The hashes keep it out under any other name.
CREATE TABLE excluded_paths (path TEXT PRIMARY KEY) STRICT;
CREATE TABLE excluded_hashes (
    hash TEXT NOT NULL,
    path TEXT NOT NULL REFERENCES excluded_paths ON DELETE CASCADE ON UPDATE CASCADE,
    PRIMARY KEY (hash, path)
) STRICT;
