-- What each stage's results depend on.
CREATE TABLE settings (stage TEXT PRIMARY KEY, fingerprint TEXT NOT NULL);

-- Names by language, as JSON, for each label and family.
CREATE TABLE terms (
    level TEXT NOT NULL, id TEXT NOT NULL, names TEXT NOT NULL, uri TEXT,
    PRIMARY KEY (level, id)
);

-- A picture that has been processed, by the SHA-256 of its upright pixels.
CREATE TABLE photos (digest TEXT PRIMARY KEY, width INTEGER NOT NULL, height INTEGER NOT NULL);

-- A file in the photo folder. The stamp changes when the file may have.
CREATE TABLE files (name TEXT PRIMARY KEY, stamp TEXT NOT NULL, digest TEXT REFERENCES photos, error TEXT);

-- Numbered from 0 within a photo. The parent is such a number; the mask is Mask.to_bytes().
CREATE TABLE findings (
    digest TEXT NOT NULL REFERENCES photos, number INTEGER NOT NULL, parent INTEGER,
    x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL,
    mask BLOB, proposal_score REAL NOT NULL,
    kind TEXT NOT NULL, label TEXT NOT NULL, family TEXT, score REAL NOT NULL,
    status TEXT NOT NULL, reason TEXT, model TEXT NOT NULL,
    PRIMARY KEY (digest, number)
);
