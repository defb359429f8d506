-- Identifiers and spans for everything that erasure has to find.

-- The byte offset of the claim in its message.
ALTER TABLE claims ADD COLUMN start INTEGER NOT NULL DEFAULT 0;

-- JSON: the claims and notes in a reply's prompt, each with the spans of the reply that repeat it.
ALTER TABLE messages ADD COLUMN inputs TEXT;
CREATE INDEX messages_without_inputs ON messages (chat) WHERE role = 'assistant' AND inputs IS NULL;

-- A superseded claim stays history when its successor is deleted: `superseded_by` becomes 0.
DROP TRIGGER claim_deleted;
CREATE TRIGGER claim_deleted AFTER DELETE ON claims BEGIN
    DELETE FROM claim_words WHERE rowid = old.id;
    UPDATE claims SET superseded_by = coalesce(old.superseded_by, 0) WHERE superseded_by = old.id;
END;

-- The identity of a note across edits, moves and deletion. It holds no text.
CREATE TABLE notes (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    file      INTEGER UNIQUE,             -- its row of `files`; NULL while it is not indexed
    path      TEXT NOT NULL,              -- the latest
    hash      TEXT NOT NULL,              -- the latest
    successor INTEGER,                    -- the note that took over its content and its versions
    changed   INTEGER NOT NULL DEFAULT 0  -- edited or removed since `blocks` was last pruned
) STRICT;
CREATE INDEX notes_by_hash ON notes (hash) WHERE file IS NOT NULL;
CREATE INDEX removed_notes_by_hash ON notes (hash) WHERE file IS NULL AND successor IS NULL;
CREATE INDEX removed_notes_by_path ON notes (path) WHERE file IS NULL AND successor IS NULL;
CREATE INDEX changed_notes ON notes (id) WHERE changed;

-- Every path and content that a note has had.
CREATE TABLE note_versions (
    path TEXT NOT NULL,
    hash TEXT NOT NULL,
    note INTEGER NOT NULL REFERENCES notes ON DELETE CASCADE,
    PRIMARY KEY (path, hash, note)
) STRICT, WITHOUT ROWID;
CREATE INDEX note_versions_by_note ON note_versions (note);

CREATE TRIGGER note_inserted AFTER INSERT ON notes BEGIN
    INSERT INTO note_versions VALUES (new.path, new.hash, new.id);
END;

CREATE TRIGGER note_updated AFTER UPDATE OF path, hash ON notes BEGIN
    INSERT INTO note_versions VALUES (new.path, new.hash, new.id) ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER file_moved AFTER UPDATE OF path ON files BEGIN
    UPDATE notes SET path = new.path WHERE file = new.id;
END;

CREATE TRIGGER file_deleted AFTER DELETE ON files BEGIN
    UPDATE notes SET file = NULL, changed = 1 WHERE file = old.id;
END;

INSERT INTO notes (file, path, hash) SELECT id, path, hash FROM files WHERE indexed AND hash IS NOT NULL;

-- Format 1 kept the blocks of edited, moved and deleted notes. The next pruning decides on each of these.
INSERT INTO note_versions
    SELECT origin, substr(source, 1, 64), notes.id FROM blocks JOIN notes ON notes.path = origin WHERE true
    ON CONFLICT DO NOTHING;
UPDATE notes SET changed = 1 WHERE path IN (SELECT origin FROM blocks);
INSERT INTO notes (path, hash, changed)
    SELECT DISTINCT origin, substr(source, 1, 64), 1 FROM blocks
    WHERE message IS NULL AND origin NOT IN (SELECT path FROM notes)
      AND EXISTS (SELECT 1 FROM folders WHERE substr(origin, 1, length(path) + 1) IN (path || '/', path || '\'));

-- Format 1 listed the chat that stores added memories. What was said in it becomes an ordinary chat.
INSERT INTO chats
    SELECT 'memories-chat', title, updated, NULL, scope FROM chats
    WHERE id = 'memories' AND EXISTS (SELECT 1 FROM messages WHERE chat = 'memories' AND role = 'assistant');
UPDATE messages SET chat = 'memories-chat'
    WHERE chat = 'memories'
      AND (role = 'assistant' OR id IN (SELECT parent FROM messages WHERE role = 'assistant'));
UPDATE messages
    SET parent = (SELECT max(id) FROM messages earlier WHERE earlier.chat = messages.chat AND earlier.id < messages.id)
    WHERE chat IN ('memories', 'memories-chat')
      AND NOT EXISTS (SELECT 1 FROM messages above WHERE above.id = messages.parent AND above.chat = messages.chat);
UPDATE chats SET leaf = (SELECT max(id) FROM messages WHERE chat = chats.id) WHERE id IN ('memories', 'memories-chat');
