PRAGMA application_id = 1380406347;
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0002');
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
INSERT INTO "bisections" VALUES(1,1,'3d9a0bd471bc4256a19e9d103df19db3','6f550e3b1786b992','',1.79825837625284934038e+09,'{"schema": 1, "repro": "plain", "revision": "6f550e3b1786b992", "device": "cpu", "fixes": [], "signature": "ValueError:size u\\d+", "learned": false, "start": "2.9.0", "end": "2.10.0", "verdict": "transitions", "transitions": [{"kind": "fixed", "before": "2.9.0", "after": "2.10.0", "untested": [], "confirmed": true, "sides": [{"wheel": {"version": "2.9.0", "filename": "torch-2.9.0-py3-none-any.whl", "url": "/project/releases/torch-2.9.0-py3-none-any.whl", "index": "/project/releases", "stamp": "1476-1798258372814998214", "python": "3.11"}, "git": "35fd2c7ac7c4486ea481738632d2b2188a5e0917"}, {"wheel": {"version": "2.10.0", "filename": "torch-2.10.0-py3-none-any.whl", "url": "/project/releases/torch-2.10.0-py3-none-any.whl", "index": "/project/releases", "stamp": "1453-1798258372815329696", "python": "3.11"}, "git": "4b865a1fc565174ebbb96ebfb32bff3be1e30430"}], "compare": "https://github.com/pytorch/pytorch/compare/35fd2c7ac7c4486ea481738632d2b2188a5e0917...4b865a1fc565174ebbb96ebfb32bff3be1e30430", "releases": null, "culprit": null, "held": {}, "differing": {}, "blamed": [], "compare_is_nightly": false, "channels": null}], "error_changes": [], "evidence": [{"torch": "2.9.0", "outcome": "bug", "trials": {"bug": 4}, "failure": "ValueError: size u3 is unknown", "elsewhere": false}, {"torch": "2.10.0", "outcome": "pass", "trials": {"pass": 4}, "failure": "", "elsewhere": false}], "confidence": 0.95, "flaky": null, "notes": ["Nightlies could not narrow 2.9.0 to 2.10.0: the nightly index is off.", "Sampled 2 of the 2 builds from 2.9.0 to 2.10.0."], "command": "regtrack bisect plain --start 2.9.0 --end 2.10.0 --device cpu", "oracles": [], "unchecked": false, "blamed": {}, "inputs": {}, "machine": "x86_64 avx2, g++ (Debian 12.2.0-14+deb12u1) 12.2.0, no GPU", "package": null, "torch": null}');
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
INSERT INTO "builds" VALUES(1,'f006f6b08ac227cd','2.10.0-py3.11-fb3f46e7','2.10.0','default','','3.11.7','4b865a1fc565174ebbb96ebfb32bff3be1e30430',NULL,NULL);
INSERT INTO "builds" VALUES(2,'c3d33a1ce8204f83','2.9.0-py3.11-d464e290','2.9.0','default','','3.11.7','35fd2c7ac7c4486ea481738632d2b2188a5e0917',NULL,NULL);
CREATE TABLE contexts (
	hash VARCHAR NOT NULL, 
	data VARCHAR NOT NULL, 
	PRIMARY KEY (hash)
);
INSERT INTO "contexts" VALUES('842f26cefc1a032d','{"architecture":"x86_64","isa":"avx2","compiler":"g++ (Debian 12.2.0-14+deb12u1) 12.2.0"}');
INSERT INTO "contexts" VALUES('4a26db29031bd4e6','{"packages":{"numpy":"1.0","setuptools":"1.0"}}');
INSERT INTO "contexts" VALUES('','{}');
CREATE TABLE findings (
	uid VARCHAR NOT NULL, 
	repro_id INTEGER NOT NULL, 
	revision VARCHAR NOT NULL, 
	kind VARCHAR NOT NULL, 
	finished DOUBLE NOT NULL, 
	result JSON NOT NULL, 
	PRIMARY KEY (uid), 
	FOREIGN KEY(repro_id) REFERENCES repros (id)
);
CREATE TABLE logs (
	trial_id INTEGER NOT NULL, 
	compressed BLOB NOT NULL, 
	PRIMARY KEY (trial_id), 
	FOREIGN KEY(trial_id) REFERENCES trials (id) ON DELETE CASCADE
);
INSERT INTO "logs" VALUES(2,X'789CAD924D6FDB300C86EFF915842FB501478A93AC6D826DB7F5D65BB1CBB019B24CC7AA6549A0E4B4E9AF9FAC14688A6D97A1BAE883C4CBE7A5F840426223E400F9687D0042892680145A83163E14FB05C09DD2081977641F5106DEDB11394D26A8B877DBF616DB1BF969B5BBEE6E3BE435E12144D5A17EB23420F1404A68E64E59095A1984F5E6A60465202A446D008FBA63B6F1484724165FF3F4527B49CA850254F73E05507B84CB9CBC4842FFB77EBD5B1FEEB65AAF92DB57D437C7353EA39C02E6A388E1FD170827879EDDDB76D2F810CF7956D773ACAEB3A2F878AEAA3A73BD6224B0F91C796850E6C0A41D5D2C59CF776CCF9FE2ED44124B7022F42564524C873E64B34E0A3FDAE6476663598D3EFB59947014E493C1BF39182307773A462FB8CEB3F1794C6DF89AA88225D9B3D947FEAF3E3493D2ADE76BB663ABA53B6D58552DDBEDF516D7BB154773E45A35DC9D426FCD1CE35E055CBAD81E7140CF53012E2DE1E5982690B96A8220A1E2D47D177AC26F4496F22BAF5E10A60D280F93198C7D3257C5E22D610F7F262C7E03B2BE1ACE');
INSERT INTO "logs" VALUES(3,X'789CAD924D6FDB300C86EFF915842FB501478A93AC6D826DB7F5D65BB1CBB019B24CC7AA6549A0E4B4E9AF9FAC14688A6D97A1BAE883C4CBE7A5F840426223E400F9687D0042892680145A83163E14FB05C09DD2081977641F5106DEDB11394D26A8B877DBF616DB1BF969B5BBEE6E3BE435E12144D5A17EB23420F1404A68E64E59095A1984F5E6A60465202A446D008FBA63B6F1484724165FF3F4527B49CA850254F73E05507B84CB9CBC4842FFB77EBD5B1FEEB65AAF92DB57D437C7353EA39C02E6A388E1FD170827879EDDDB76D2F810CF7956D773ACAEB3A2F878AEAA3A73BD6224B0F91C796850E6C0A41D5D2C59CF776CCF9FE2ED44124B7022F42564524C873E64B34E0A3FDAE6476663598D3EFB59947014E493C1BF39182307773A462FB8CEB3F1794C6DF89AA88225D9B3D947FEAF3E3493D2ADE76BB663ABA53B6D58552DDBEDF516D7BB154773E45A35DC9D426FCD1CE35E055CBAD81E7140CF53012E2DE1E5982690B96A8220A1E2D47D177AC26F4496F22BAF5E10A60D280F93198C7D3257C5E22D610F7F262C7E03B2BE1ACE');
INSERT INTO "logs" VALUES(4,X'789CAD924D6FDB300C86EFF915842FB501478A93AC6D826DB7F5D65BB1CBB019B24CC7AA6549A0E4B4E9AF9FAC14688A6D97A1BAE883C4CBE7A5F840426223E400F9687D0042892680145A83163E14FB05C09DD2081977641F5106DEDB11394D26A8B877DBF616DB1BF969B5BBEE6E3BE435E12144D5A17EB23420F1404A68E64E59095A1984F5E6A60465202A446D008FBA63B6F1484724165FF3F4527B49CA850254F73E05507B84CB9CBC4842FFB77EBD5B1FEEB65AAF92DB57D437C7353EA39C02E6A388E1FD170827879EDDDB76D2F810CF7956D773ACAEB3A2F878AEAA3A73BD6224B0F91C796850E6C0A41D5D2C59CF776CCF9FE2ED44124B7022F42564524C873E64B34E0A3FDAE6476663598D3EFB59947014E493C1BF39182307773A462FB8CEB3F1794C6DF89AA88225D9B3D947FEAF3E3493D2ADE76BB663ABA53B6D58552DDBEDF516D7BB154773E45A35DC9D426FCD1CE35E055CBAD81E7140CF53012E2DE1E5982690B96A8220A1E2D47D177AC26F4496F22BAF5E10A60D280F93198C7D3257C5E22D610F7F262C7E03B2BE1ACE');
INSERT INTO "logs" VALUES(5,X'789CAD924D6FDB300C86EFF915842FB501478A93AC6D826DB7F5D65BB1CBB019B24CC7AA6549A0E4B4E9AF9FAC14688A6D97A1BAE883C4CBE7A5F840426223E400F9687D0042892680145A83163E14FB05C09DD2081977641F5106DEDB11394D26A8B877DBF616DB1BF969B5BBEE6E3BE435E12144D5A17EB23420F1404A68E64E59095A1984F5E6A60465202A446D008FBA63B6F1484724165FF3F4527B49CA850254F73E05507B84CB9CBC4842FFB77EBD5B1FEEB65AAF92DB57D437C7353EA39C02E6A388E1FD170827879EDDDB76D2F810CF7956D773ACAEB3A2F878AEAA3A73BD6224B0F91C796850E6C0A41D5D2C59CF776CCF9FE2ED44124B7022F42564524C873E64B34E0A3FDAE6476663598D3EFB59947014E493C1BF39182307773A462FB8CEB3F1794C6DF89AA88225D9B3D947FEAF3E3493D2ADE76BB663ABA53B6D58552DDBEDF516D7BB154773E45A35DC9D426FCD1CE35E055CBAD81E7140CF53012E2DE1E5982690B96A8220A1E2D47D177AC26F4496F22BAF5E10A60D280F93198C7D3257C5E22D610F7F262C7E03B2BE1ACE');
CREATE TABLE repros (
	id INTEGER NOT NULL, 
	name VARCHAR NOT NULL, 
	origin VARCHAR NOT NULL, 
	source VARCHAR NOT NULL, 
	revision VARCHAR NOT NULL, 
	seen DOUBLE NOT NULL, 
	issue_state VARCHAR, path VARCHAR DEFAULT '' NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (name, origin)
);
INSERT INTO "repros" VALUES(1,'plain','','# /// script
# dependencies = ["torch"]
# [tool.regtrack]
# signature = { type = "ValueError", message = "size u\\d+" }
# ///
import torch
torch.work()
','6f550e3b1786b992',1.79825837625121784206e+09,NULL,'/project/mine/plain.py');
CREATE TABLE revisions (
	hash VARCHAR NOT NULL, 
	source VARCHAR NOT NULL, 
	PRIMARY KEY (hash)
);
INSERT INTO "revisions" VALUES('6f550e3b1786b992','# /// script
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
	failure VARCHAR, measurements VARCHAR DEFAULT '{}' NOT NULL, machine VARCHAR DEFAULT '' NOT NULL, environment VARCHAR DEFAULT '' NOT NULL, inputs VARCHAR DEFAULT '' NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (uid), 
	FOREIGN KEY(repro_id) REFERENCES repros (id), 
	FOREIGN KEY(revision) REFERENCES revisions (hash), 
	FOREIGN KEY(build_id) REFERENCES builds (id)
);
INSERT INTO "trials" VALUES(1,1,'6f550e3b1786b992',1,'86708419a0da4a1db31da02fb2dd3f50','','cpu','cpu','cold',1.79825837509993362427e+09,1.45771851000006336107e-01,'pass','882d905784','{"device_name":"x86_64","torch_version":"2.10.0","torch_file":"/project/home/builds/2.10.0-py3.11-fb3f46e7/env/lib/python3.11/site-packages/torch/__init__.py","seed":1477834287,"why_cold":"a warm parent does not pay for one trial","env":{"PATH":"/usr/bin"}}',NULL,'{}','842f26cefc1a032d','4a26db29031bd4e6','');
INSERT INTO "trials" VALUES(2,1,'6f550e3b1786b992',2,'905f3bbaae5643aa9e4c2642796e6b54','','cpu','cpu','cold',1.79825837558628368376e+09,1.06330053000021962361e-01,'bug','882d905784','{"device_name":"x86_64","torch_version":"2.9.0","torch_file":"/project/home/builds/2.9.0-py3.11-d464e290/env/lib/python3.11/site-packages/torch/__init__.py","seed":29923692,"why_cold":"a warm parent does not pay for one trial","env":{"PATH":"/usr/bin"}}','{"kind":"exception","chain":[{"type":"ValueError","message":"size u3 is unknown","bases":["Exception","BaseException"],"frames":[["/project/mine/plain.py",7,"<module>"],["/project/home/builds/2.9.0-py3.11-d464e290/env/lib/python3.11/site-packages/torch/core.py",2,"work"]],"line":"raise ValueError(''size u3 is unknown'')"}]}','{}','842f26cefc1a032d','4a26db29031bd4e6','');
INSERT INTO "trials" VALUES(3,1,'6f550e3b1786b992',2,'db01bcc304d341a78450fd4a176408be','','cpu','cpu','cold',1.79825837573190593717e+09,1.2288612700001522171e-01,'bug','882d905784','{"device_name":"x86_64","torch_version":"2.9.0","torch_file":"/project/home/builds/2.9.0-py3.11-d464e290/env/lib/python3.11/site-packages/torch/__init__.py","seed":1904940305,"why_cold":"it was asked for","env":{"PATH":"/usr/bin"}}','{"kind":"exception","chain":[{"type":"ValueError","message":"size u3 is unknown","bases":["Exception","BaseException"],"frames":[["/project/mine/plain.py",7,"<module>"],["/project/home/builds/2.9.0-py3.11-d464e290/env/lib/python3.11/site-packages/torch/core.py",2,"work"]],"line":"raise ValueError(''size u3 is unknown'')"}]}','{}','842f26cefc1a032d','4a26db29031bd4e6','');
INSERT INTO "trials" VALUES(4,1,'6f550e3b1786b992',2,'2ce111e0bf8d490790a61b45202f24b7','','cpu','cpu','cold',1.79825837573291611674e+09,1.41620626999952037294e-01,'bug','882d905784','{"device_name":"x86_64","torch_version":"2.9.0","torch_file":"/project/home/builds/2.9.0-py3.11-d464e290/env/lib/python3.11/site-packages/torch/__init__.py","seed":452072057,"why_cold":"it was asked for","env":{"PATH":"/usr/bin"}}','{"kind":"exception","chain":[{"type":"ValueError","message":"size u3 is unknown","bases":["Exception","BaseException"],"frames":[["/project/mine/plain.py",7,"<module>"],["/project/home/builds/2.9.0-py3.11-d464e290/env/lib/python3.11/site-packages/torch/core.py",2,"work"]],"line":"raise ValueError(''size u3 is unknown'')"}]}','{}','842f26cefc1a032d','4a26db29031bd4e6','');
INSERT INTO "trials" VALUES(5,1,'6f550e3b1786b992',2,'a8ce350e07b742aa881fc98563972743','','cpu','cpu','cold',1.79825837586391854287e+09,1.11382466999998541723e-01,'bug','882d905784','{"device_name":"x86_64","torch_version":"2.9.0","torch_file":"/project/home/builds/2.9.0-py3.11-d464e290/env/lib/python3.11/site-packages/torch/__init__.py","seed":1964807682,"why_cold":"it was asked for","env":{"PATH":"/usr/bin"}}','{"kind":"exception","chain":[{"type":"ValueError","message":"size u3 is unknown","bases":["Exception","BaseException"],"frames":[["/project/mine/plain.py",7,"<module>"],["/project/home/builds/2.9.0-py3.11-d464e290/env/lib/python3.11/site-packages/torch/core.py",2,"work"]],"line":"raise ValueError(''size u3 is unknown'')"}]}','{}','842f26cefc1a032d','4a26db29031bd4e6','');
INSERT INTO "trials" VALUES(6,1,'6f550e3b1786b992',1,'269871790b8b49c493a16bd113f9038b','','cpu','cpu','cold',1.79825837600937891002e+09,0.0899974870000051,'pass','882d905784','{"device_name":"x86_64","torch_version":"2.10.0","torch_file":"/project/home/builds/2.10.0-py3.11-fb3f46e7/env/lib/python3.11/site-packages/torch/__init__.py","seed":933808119,"why_cold":"it was asked for","env":{"PATH":"/usr/bin"}}',NULL,'{}','842f26cefc1a032d','4a26db29031bd4e6','');
INSERT INTO "trials" VALUES(7,1,'6f550e3b1786b992',1,'b60c21071c5a4bf394e95051cfdcc04b','','cpu','cpu','cold',1.79825837600952458377e+09,1.5054858900003864619e-01,'pass','882d905784','{"device_name":"x86_64","torch_version":"2.10.0","torch_file":"/project/home/builds/2.10.0-py3.11-fb3f46e7/env/lib/python3.11/site-packages/torch/__init__.py","seed":2139592672,"why_cold":"it was asked for","env":{"PATH":"/usr/bin"}}',NULL,'{}','842f26cefc1a032d','4a26db29031bd4e6','');
INSERT INTO "trials" VALUES(8,1,'6f550e3b1786b992',1,'a16d134b872f4f4baa5e95ac3d22cfcc','','cpu','cpu','cold',1.79825837610863161083e+09,1.09935363000033703428e-01,'pass','882d905784','{"device_name":"x86_64","torch_version":"2.10.0","torch_file":"/project/home/builds/2.10.0-py3.11-fb3f46e7/env/lib/python3.11/site-packages/torch/__init__.py","seed":7166499,"why_cold":"it was asked for","env":{"PATH":"/usr/bin"}}',NULL,'{}','842f26cefc1a032d','4a26db29031bd4e6','');
CREATE INDEX ix_builds_slot ON builds (slot);
CREATE INDEX trials_by_build ON trials (build_id, repro_id);
CREATE INDEX trials_by_series ON trials (repro_id, variant, revision, device, judged_by, inputs, build_id, started, outcome);
COMMIT;
