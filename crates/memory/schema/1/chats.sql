-- Chats, their messages, and the claims drawn from the owner's messages. Times are Unix milliseconds.

CREATE TABLE chats (
    id      TEXT PRIMARY KEY,
    title   TEXT,                       -- the owner's; without one, the first message names the chat
    updated INTEGER NOT NULL,
    leaf    INTEGER,                    -- the last message of the branch on show
    scope   TEXT NOT NULL DEFAULT '[]'  -- JSON: the folders and files that answers are limited to
) STRICT;

-- A tree: an edited or regenerated message is a sibling of the one that it replaces.
-- `parent` is no foreign key, since a cascade down a long chat would pass SQLite's recursion limit.
CREATE TABLE messages (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    chat        TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
    parent      INTEGER,
    role        TEXT NOT NULL CHECK (role IN ('user', 'assistant')),
    text        TEXT NOT NULL,
    time        INTEGER NOT NULL,
    grounds     TEXT,                        -- JSON: a reply's sources and notices
    feedback    TEXT,                        -- JSON
    learnable   INTEGER NOT NULL DEFAULT 0,  -- sent while chat learning was on
    to_remember INTEGER NOT NULL DEFAULT 0   -- sent while remembering was on, and not yet read for claims
) STRICT;
CREATE INDEX messages_by_chat ON messages (chat, time);
CREATE INDEX messages_by_parent ON messages (parent);
CREATE INDEX messages_to_remember ON messages (time) WHERE to_remember;

CREATE TABLE claims (
    id            INTEGER PRIMARY KEY AUTOINCREMENT,
    message       INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
    time          INTEGER NOT NULL,
    text          TEXT NOT NULL,  -- verbatim from the message
    cue           TEXT,           -- the words before it, where it makes no sense alone
    topic         TEXT,
    standing      INTEGER NOT NULL,
    correction    INTEGER NOT NULL,
    confidence    REAL NOT NULL,
    pinned        INTEGER NOT NULL DEFAULT 0,
    superseded_by INTEGER,
    embedder      TEXT NOT NULL DEFAULT '',  -- what made `vector`
    vector        BLOB
) STRICT;
CREATE INDEX claims_by_message ON claims (message);
CREATE INDEX claims_by_topic ON claims (topic, correction, time) WHERE topic IS NOT NULL;
CREATE INDEX claims_by_successor ON claims (superseded_by) WHERE superseded_by IS NOT NULL;
CREATE INDEX claims_by_embedder ON claims (embedder);

-- `secure-delete` takes a deleted row's words out of the index at once, instead of leaving a tombstone.
CREATE VIRTUAL TABLE message_words USING fts5 (
    words, tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
);
CREATE VIRTUAL TABLE claim_words USING fts5 (
    words, cue, tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
);
INSERT INTO message_words (message_words, rank) VALUES ('secure-delete', 1);
INSERT INTO claim_words (claim_words, rank) VALUES ('secure-delete', 1);

CREATE TRIGGER message_deleted AFTER DELETE ON messages BEGIN
    DELETE FROM message_words WHERE rowid = old.id;
END;

CREATE TRIGGER claim_deleted AFTER DELETE ON claims BEGIN
    DELETE FROM claim_words WHERE rowid = old.id;
    UPDATE claims SET superseded_by = old.superseded_by WHERE superseded_by = old.id;
END;
