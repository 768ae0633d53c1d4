BEGIN TRANSACTION;
CREATE TABLE alarms (
        id INTEGER PRIMARY KEY, camera TEXT, kind TEXT NOT NULL, state TEXT NOT NULL, record TEXT NOT NULL
    );
INSERT INTO "alarms" VALUES(1,'north','leak','normal','{"id":1,"kind":"leak","camera":"north","raised_at":"2027-01-02T16:55:07.866843Z","cleared_at":"2027-01-02T16:55:07.869163Z","acknowledged_at":"2027-01-02T16:55:07.867822Z","acknowledged_by":"olga","box":[80.0,60.0,160.0,120.0],"region":[0.25,0.25,0.5,0.5],"score":0.9,"reason":null,"state":"normal"}');
INSERT INTO "alarms" VALUES(2,'north','leak','unacknowledged','{"id":2,"kind":"leak","camera":"north","raised_at":"2027-01-02T16:55:07.869766Z","cleared_at":null,"acknowledged_at":null,"acknowledged_by":null,"box":[80.0,60.0,160.0,120.0],"region":[0.25,0.25,0.5,0.5],"score":0.9,"reason":null,"state":"unacknowledged"}');
INSERT INTO "alarms" VALUES(3,'north','fault','unacknowledged','{"id":3,"kind":"fault","camera":"north","raised_at":"2027-01-02T16:55:07.870305Z","cleared_at":null,"acknowledged_at":null,"acknowledged_by":null,"box":null,"region":null,"score":null,"reason":"unjudged","state":"unacknowledged"}');
CREATE TABLE events (seq INTEGER PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "events" VALUES(1,'{"type":"raised","seq":1,"alarm":{"id":1,"kind":"leak","camera":"north","raised_at":"2027-01-02T16:55:07.866843Z","cleared_at":null,"acknowledged_at":null,"acknowledged_by":null,"box":[80.0,60.0,160.0,120.0],"region":[0.25,0.25,0.5,0.5],"score":0.9,"reason":null,"state":"unacknowledged"}}');
INSERT INTO "events" VALUES(2,'{"type":"acknowledged","seq":2,"alarm":{"id":1,"kind":"leak","camera":"north","raised_at":"2027-01-02T16:55:07.866843Z","cleared_at":null,"acknowledged_at":"2027-01-02T16:55:07.867822Z","acknowledged_by":"olga","box":[80.0,60.0,160.0,120.0],"region":[0.25,0.25,0.5,0.5],"score":0.9,"reason":null,"state":"acknowledged"}}');
INSERT INTO "events" VALUES(3,'{"type":"cleared","seq":3,"alarm":{"id":1,"kind":"leak","camera":"north","raised_at":"2027-01-02T16:55:07.866843Z","cleared_at":"2027-01-02T16:55:07.869163Z","acknowledged_at":"2027-01-02T16:55:07.867822Z","acknowledged_by":"olga","box":[80.0,60.0,160.0,120.0],"region":[0.25,0.25,0.5,0.5],"score":0.9,"reason":null,"state":"normal"}}');
INSERT INTO "events" VALUES(4,'{"type":"raised","seq":4,"alarm":{"id":2,"kind":"leak","camera":"north","raised_at":"2027-01-02T16:55:07.869766Z","cleared_at":null,"acknowledged_at":null,"acknowledged_by":null,"box":[80.0,60.0,160.0,120.0],"region":[0.25,0.25,0.5,0.5],"score":0.9,"reason":null,"state":"unacknowledged"}}');
INSERT INTO "events" VALUES(5,'{"type":"raised","seq":5,"alarm":{"id":3,"kind":"fault","camera":"north","raised_at":"2027-01-02T16:55:07.870305Z","cleared_at":null,"acknowledged_at":null,"acknowledged_by":null,"box":null,"region":null,"score":null,"reason":"unjudged","state":"unacknowledged"}}');
CREATE INDEX alarms_by_camera ON alarms (camera, kind);
CREATE INDEX alarms_by_state ON alarms (state);
COMMIT;
PRAGMA user_version = 1;
