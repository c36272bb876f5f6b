PRAGMA application_id = 1195866477;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE participants (
    number INTEGER PRIMARY KEY AUTOINCREMENT, role TEXT NOT NULL, link_id TEXT NOT NULL,
    joined TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')), browser TEXT NOT NULL, UNIQUE (role, browser, link_id));
INSERT INTO "participants" VALUES(1,'customer','p-17','2026-12-26T10:16:24Z','browser 1');
INSERT INTO "participants" VALUES(2,'assistant','','2026-12-26T10:16:26Z','browser 2');
CREATE TABLE study (setup TEXT NOT NULL, secret TEXT NOT NULL, cookie_key TEXT NOT NULL);
INSERT INTO "study" VALUES('{"title": "Bikes", "roles": ["customer", "assistant"], "agents": ["scripted"], "rounds": 2, "wish": "either", "consent": "May we keep your answers?", "id_parameter": "id", "completion_code": "CODE", "catalog": {"name": "bikes", "adjectives": false, "attributes": ["kind", "frame"], "items": [["alley", ["city", "steel"], 1.0], ["sprint", ["road", "carbon"], 1.0], ["tempo", ["road", "alloy"], 1.0]]}, "population": {"name": "everyday", "noise": [0.05, 0.3, 0.1, 0.2], "extra": 0.0, "volunteer": 0.1, "rules": "v1", "opens": [0.5, 0.15, 0.15, 0.15], "indifferent": [0.05, 0.15, 0.1, 0.05], "catch": 0.8, "warn": 0.8, "retry": 0.3, "browse": 0.25, "shelf": 4, "types": [{"patience": 1, "question_cost": 0.05, "cares": false, "weight": 0.1}, {"patience": 1, "question_cost": 0.05, "cares": true, "weight": 0.1}, {"patience": 2, "question_cost": 0.05, "cares": false, "weight": 0.1}, {"patience": 2, "question_cost": 0.05, "cares": true, "weight": 0.1}, {"patience": 3, "question_cost": 0.05, "cares": false, "weight": 0.1}, {"patience": 3, "question_cost": 0.05, "cares": true, "weight": 0.1}, {"patience": 4, "question_cost": 0.05, "cares": false, "weight": 0.1}, {"patience": 4, "question_cost": 0.05, "cares": true, "weight": 0.1}, {"patience": 5, "question_cost": 0.05, "cares": false, "weight": 0.1}, {"patience": 5, "question_cost": 0.05, "cares": true, "weight": 0.1}]}, "max_turns": 8}','a sample','a sample');
CREATE TABLE visits (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    participant INTEGER NOT NULL REFERENCES participants ON DELETE CASCADE,
    round INTEGER NOT NULL, agent TEXT NOT NULL, step INTEGER NOT NULL DEFAULT 0,
    started TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')), updated TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
    state TEXT NOT NULL, UNIQUE (participant, round));
INSERT INTO "visits" VALUES(1,1,1,'scripted',11,'2026-12-26T10:16:24Z','2026-12-26T10:16:25Z','{"stage": "done", "seed": 3626764237, "wish": [1, 6], "review": [], "move": null, "turns": [{"action": 0, "answer": 0, "volunteered": 6, "text": null, "unsure": false}, {"action": 2, "answer": null, "volunteered": null, "text": null, "unsure": false, "corrected": [1], "warned": true}, {"action": 4, "answer": null, "volunteered": null, "text": null, "unsure": false, "refused": true}, {"action": 6, "answer": null, "volunteered": null, "text": null, "unsure": false, "shelf": [2, 0]}], "goal": 1, "rating": 4.0, "comment": "Tr\u00e8s bien", "courteous": false, "confidence": null, "details": {"wish": "own", "picked": "tempo"}, "opening_ids": [], "indifferent_ids": [1], "customer": null, "outcome": null}');
INSERT INTO "visits" VALUES(2,1,2,'scripted',2,'2026-12-26T10:16:25Z','2026-12-26T10:16:25Z','{"stage": "reply", "seed": 3823568514, "wish": [1, 4], "review": [], "move": {"action": 0, "answer": null, "volunteered": null, "text": null, "unsure": false}, "turns": [], "goal": 2, "rating": null, "comment": "", "courteous": false, "confidence": null, "details": {"wish": "card"}, "opening_ids": [], "indifferent_ids": [], "customer": null, "outcome": null}');
INSERT INTO "visits" VALUES(3,2,1,'person',1,'2026-12-26T10:16:26Z','2026-12-26T10:16:26Z','{"stage": "review", "seed": 1112038970, "wish": [], "review": [{"action": 6, "best_action": 1, "regret": 0.1796433237822349, "exact": true, "verdict": "handing over lost 0.18; best: ask frame"}], "move": null, "turns": [{"action": 6, "answer": null, "volunteered": null, "text": null, "unsure": false, "shelf": [1, 2, 0]}], "goal": 1, "rating": 0.44999999999999996, "comment": "", "courteous": false, "confidence": null, "details": {}, "opening_ids": [1], "indifferent_ids": [], "customer": {"patience": 5, "question_cost": 0.05, "cares": true}, "outcome": {"success": true, "question_cost": 0.0, "untold": true, "left": false, "handed_over": true, "refused": false, "browse_cost": 0.25}}');
CREATE UNIQUE INDEX one_per_link ON participants (role, link_id) WHERE link_id != '';
CREATE INDEX balance ON visits (agent, participant, round);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('participants',2);
INSERT INTO "sqlite_sequence" VALUES('visits',3);
COMMIT;
