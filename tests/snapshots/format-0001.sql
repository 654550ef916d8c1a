-- A database of format 0001. Every later release must open it whole.
PRAGMA application_id = 1380406347;
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE bisections (
	id INTEGER NOT NULL, 
	repro_id INTEGER NOT NULL, 
	uid VARCHAR NOT NULL, 
	revision VARCHAR NOT NULL, 
	variant VARCHAR NOT NULL, 
	finished DOUBLE NOT NULL, 
	result JSON NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (uid), 
	FOREIGN KEY(repro_id) REFERENCES repros (id)
);
CREATE TABLE builds (
	id INTEGER NOT NULL, 
	"key" VARCHAR NOT NULL, 
	slot VARCHAR NOT NULL, 
	version VARCHAR NOT NULL, 
	channel VARCHAR NOT NULL, 
	overlay VARCHAR NOT NULL, 
	python VARCHAR NOT NULL, 
	git VARCHAR, 
	cuda VARCHAR, 
	triton VARCHAR, 
	PRIMARY KEY (id), 
	UNIQUE ("key")
);
INSERT INTO "builds" VALUES(1,'2.9.0','2.9.0','2.9.0','own','','3.11.7',NULL,NULL,NULL);
INSERT INTO "builds" VALUES(2,'2.10.0','2.10.0','2.10.0','own','','3.11.7',NULL,NULL,NULL);
CREATE TABLE logs (
	trial_id INTEGER NOT NULL, 
	compressed BLOB NOT NULL, 
	PRIMARY KEY (trial_id), 
	FOREIGN KEY(trial_id) REFERENCES trials (id) ON DELETE CASCADE
);
INSERT INTO "logs" VALUES(1,X'789CCBC94F57C84F5330D2B3D4335000001C61036F');
INSERT INTO "logs" VALUES(2,X'789CCBC94F57C84F5330D23334D0335000001FEA0397');
CREATE TABLE repros (
	id INTEGER NOT NULL, 
	name VARCHAR NOT NULL, 
	origin VARCHAR NOT NULL, 
	source VARCHAR NOT NULL, 
	revision VARCHAR NOT NULL, 
	seen DOUBLE NOT NULL, 
	issue_state VARCHAR, 
	PRIMARY KEY (id), 
	UNIQUE (name, origin)
);
INSERT INTO "repros" VALUES(1,'old','','# /// script
# dependencies = ["torch"]
# [tool.regtrack]
# signature = { type = "ValueError", message = "size u\\d+" }
# ///
import torch
torch.work()
','65dcb02308e9643b',1.79820159141284513469e+09,NULL);
CREATE TABLE revisions (
	hash VARCHAR NOT NULL, 
	source VARCHAR NOT NULL, 
	PRIMARY KEY (hash)
);
INSERT INTO "revisions" VALUES('65dcb02308e9643b','# /// script
# dependencies = ["torch"]
# [tool.regtrack]
# signature = { type = "ValueError", message = "size u\\d+" }
# ///
import torch
torch.work()
');
CREATE TABLE trials (
	id INTEGER NOT NULL, 
	repro_id INTEGER NOT NULL, 
	revision VARCHAR NOT NULL, 
	build_id INTEGER NOT NULL, 
	uid VARCHAR NOT NULL, 
	variant VARCHAR NOT NULL, 
	asked_device VARCHAR NOT NULL, 
	device VARCHAR NOT NULL, 
	mode VARCHAR NOT NULL, 
	started DOUBLE NOT NULL, 
	duration DOUBLE NOT NULL, 
	outcome VARCHAR NOT NULL, 
	judged_by VARCHAR NOT NULL, 
	details VARCHAR NOT NULL, 
	failure VARCHAR, 
	PRIMARY KEY (id), 
	UNIQUE (uid), 
	FOREIGN KEY(repro_id) REFERENCES repros (id), 
	FOREIGN KEY(revision) REFERENCES revisions (hash), 
	FOREIGN KEY(build_id) REFERENCES builds (id)
);
INSERT INTO "trials" VALUES(1,1,'65dcb02308e9643b',1,'9b7a4d36225546faa0a96ff9f890d3dc','','cpu','cpu','cold',1.79820159128700637818e+09,1.0,'bug','37e2797566','{}','{"kind":"exception","chain":[{"type":"ValueError","message":"size u3"}]}');
INSERT INTO "trials" VALUES(2,1,'65dcb02308e9643b',2,'fc009b7b781e45b49f87fafc9d2d82d8','','cpu','cpu','cold',1.79820159141733050349e+09,1.0,'pass','37e2797566','{}',NULL);
CREATE INDEX ix_builds_slot ON builds (slot);
CREATE INDEX trials_by_series ON trials (repro_id, variant, revision, device, judged_by, build_id, started, outcome);
CREATE INDEX trials_by_build ON trials (build_id, repro_id);
COMMIT;
