BEGIN TRANSACTION;
CREATE TABLE credentials (
        hash TEXT PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL, role TEXT NOT NULL, expires REAL
    );
INSERT INTO "credentials" VALUES('d01cc178de38752d6508e383fd83b8573130676d4f29fee09b30074fd866003f','token','scada','viewer',NULL);
CREATE UNIQUE INDEX token_names ON credentials (name) WHERE kind = 'token'
    ;
COMMIT;
PRAGMA user_version = 1;
