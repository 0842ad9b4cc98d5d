-- What each stage's results depend on. The finders' fingerprints are a JSON list.
CREATE TABLE IF NOT EXISTS settings (stage TEXT PRIMARY KEY, fingerprint TEXT NOT NULL);

-- JSON by name, such as the report's options, the encoders that made the vectors, and the last id.
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- Names by language, as JSON, for each label and family.
CREATE TABLE IF NOT EXISTS terms (
    level TEXT NOT NULL, id TEXT NOT NULL, names TEXT NOT NULL, uri TEXT,
    PRIMARY KEY (level, id)
);

-- The labels that a person can choose. One that is_own came from a person and not from a model.
CREATE TABLE IF NOT EXISTS labels (
    kind TEXT NOT NULL, id TEXT NOT NULL, family TEXT, is_own INTEGER NOT NULL,
    PRIMARY KEY (kind, id)
);

-- A picture that has been processed, by the SHA-256 of its upright pixels. A stale one keeps its
-- findings until new ones replace them. Its flaws are words with commas between them. Its lesson
-- says which of its findings count. Format 2 kept no untaught findings, so a photo that was taught
-- then has lost them.
CREATE TABLE IF NOT EXISTS photos (
    digest TEXT PRIMARY KEY, width INTEGER NOT NULL, height INTEGER NOT NULL,
    is_stale INTEGER NOT NULL DEFAULT 0, flaws TEXT NOT NULL DEFAULT '',
    lesson INTEGER NOT NULL DEFAULT 0, lost_untaught INTEGER NOT NULL DEFAULT 0
);

-- A file in the photo folder. The stamp changes when the file may have, and is empty while it
-- waits to be read. A missing file keeps its records.
CREATE TABLE IF NOT EXISTS files (
    name TEXT PRIMARY KEY, stamp TEXT NOT NULL, digest TEXT REFERENCES photos, error TEXT,
    is_missing INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS files_by_photo ON files (digest);

-- A picture that no file shows, and the one that took its place, or '' if it is to be forgotten.
CREATE TABLE stranded (digest TEXT PRIMARY KEY, successor TEXT NOT NULL);

-- Lesson 0 is what the run found, and a later one is what teaching made of that. Findings are
-- numbered from 0 within a photo. The parent is such a number, and the mask is Mask.to_bytes().
CREATE TABLE findings (
    lesson INTEGER NOT NULL, digest TEXT NOT NULL, number INTEGER NOT NULL, parent INTEGER,
    x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL,
    mask BLOB, proposal_score REAL NOT NULL,
    kind TEXT NOT NULL, label TEXT NOT NULL, family TEXT, score REAL NOT NULL,
    status TEXT NOT NULL, reason TEXT, model TEXT NOT NULL, id INTEGER NOT NULL,
    is_area INTEGER NOT NULL,
    PRIMARY KEY (lesson, digest, number)
);

-- Every place and label that each id has had, so that a finding that comes back gets its id again.
-- An id's first row says what it was given to. What a person drew has no kind, and passes to nothing.
CREATE TABLE numbers (
    digest TEXT NOT NULL, x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL,
    kind TEXT NOT NULL, label TEXT NOT NULL, id INTEGER NOT NULL,
    UNIQUE (digest, id, x1, y1, x2, y2, kind, label)
);
CREATE INDEX numbers_by_id ON numbers (id);

-- Every region of a photo, whether or not it is a finding, as RegionSet packs them.
CREATE TABLE IF NOT EXISTS region_sets (digest TEXT PRIMARY KEY, regions BLOB NOT NULL, vectors BLOB);

-- What 'teach' learnt for a task: JSON, and a head as safetensors.
CREATE TABLE IF NOT EXISTS lessons (task TEXT PRIMARY KEY, about TEXT NOT NULL, arrays BLOB NOT NULL);

-- The run's dense model, less its encoders, in the same form. Teaching starts from it.
CREATE TABLE IF NOT EXISTS models (task TEXT PRIMARY KEY, about TEXT NOT NULL, arrays BLOB NOT NULL);

-- What an adviser was asked about a picture, and its answer once there is one, each as JSON.
CREATE TABLE advice (
    id TEXT PRIMARY KEY, digest TEXT NOT NULL, model TEXT NOT NULL, method TEXT NOT NULL,
    question BLOB NOT NULL, answer BLOB
);
CREATE INDEX advice_by_photo ON advice (digest);

-- People's work. The body is an event of store/events.py as JSON, and the other columns are for
-- looking it up. The subject is a picture's digest, the action that an undo is about,
-- 'grades', or ''.
CREATE TABLE ledger (
    row INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, action TEXT NOT NULL, step INTEGER NOT NULL,
    checker TEXT NOT NULL, topic TEXT NOT NULL, subject TEXT NOT NULL, label TEXT, body BLOB NOT NULL
);
CREATE INDEX ledger_by_subject ON ledger (subject, step, id, topic);
CREATE INDEX ledger_by_action ON ledger (action);
CREATE INDEX ledger_by_step ON ledger (step, id);
CREATE INDEX ledger_by_topic ON ledger (topic);
CREATE INDEX ledger_by_label ON ledger (label);
CREATE TRIGGER no_update BEFORE UPDATE ON ledger BEGIN SELECT raise(ABORT, 'the ledger only grows'); END;
CREATE TRIGGER no_delete BEFORE DELETE ON ledger BEGIN SELECT raise(ABORT, 'the ledger only grows'); END;
