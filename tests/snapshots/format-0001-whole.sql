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
INSERT INTO "bisections" VALUES(1,1,'91c5184d5adf473a84b5e22131726a57','65dcb02308e9643b','',1.79823099489007353778e+09,'{"schema": 1, "repro": "plain", "revision": "65dcb02308e9643b", "device": "cpu", "fixes": [], "signature": "ValueError:size u\\d+", "learned": false, "start": "2.9.0", "end": "2.10.0", "verdict": "transitions", "transitions": [{"kind": "fixed", "before": "2.9.0", "after": "2.10.0", "untested": [], "confirmed": true, "sides": [{"wheel": {"version": "2.9.0", "filename": "torch-2.9.0-py3-none-any.whl", "url": "/first/releases/torch-2.9.0-py3-none-any.whl", "index": "/first/releases", "stamp": "1476-1798230992445391273", "python": "3.11"}, "git": "35fd2c7ac7c4486ea481738632d2b2188a5e0917"}, {"wheel": {"version": "2.10.0", "filename": "torch-2.10.0-py3-none-any.whl", "url": "/first/releases/torch-2.10.0-py3-none-any.whl", "index": "/first/releases", "stamp": "1453-1798230992445738821", "python": "3.11"}, "git": "4b865a1fc565174ebbb96ebfb32bff3be1e30430"}], "compare": "https://github.com/pytorch/pytorch/compare/35fd2c7ac7c4486ea481738632d2b2188a5e0917...4b865a1fc565174ebbb96ebfb32bff3be1e30430", "releases": null, "culprit": null}], "error_changes": [], "evidence": [{"torch": "2.9.0", "outcome": "bug", "trials": {"bug": 4}, "failure": "ValueError: size u3 is unknown"}, {"torch": "2.10.0", "outcome": "pass", "trials": {"pass": 4}, "failure": ""}], "confidence": 0.95, "flaky": null, "notes": ["Nightlies could not narrow 2.9.0 to 2.10.0: the nightly index is off.", "Sampled 2 of the 2 builds from 2.9.0 to 2.10.0."], "command": "regtrack bisect plain --start 2.9.0 --end 2.10.0 --device cpu"}');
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
INSERT INTO "builds" VALUES(1,'08f9a6b5517694e6','2.10.0-py3.11-efcb6d13','2.10.0','default','','3.11.7','4b865a1fc565174ebbb96ebfb32bff3be1e30430',NULL,NULL);
INSERT INTO "builds" VALUES(2,'7d8559f4ec1684bd','2.9.0-py3.11-7fa36b2d','2.9.0','default','','3.11.7','35fd2c7ac7c4486ea481738632d2b2188a5e0917',NULL,NULL);
INSERT INTO "builds" VALUES(3,'e7e4f993a7868491','e7e4f993a7868491','2.9.0','default','pr.diff','3.11.7','35fd2c7ac7c4486ea481738632d2b2188a5e0917',NULL,NULL);
CREATE TABLE logs (
	trial_id INTEGER NOT NULL, 
	compressed BLOB NOT NULL, 
	PRIMARY KEY (trial_id), 
	FOREIGN KEY(trial_id) REFERENCES trials (id) ON DELETE CASCADE
);
INSERT INTO "logs" VALUES(2,X'789C658ECB4EC3301045F7F98A51374DA4264313894785D8C11720F68E336D4699D8D6D8A60A5F4F9A0D089657F775DED558EA8D9DA09C7D4CA064C925B04604C4C4549D0A803716821D9E5963C2991D6110C3AE09CBEE00B26A783C003B789EFD90855ED60A40F26AC7E6EA752AABBF1BA39F09FBCC32446C9BA7E6AE0E4BD71C8FF5C3D974F77D3B20B94F14EE312C69F4EEE661E444755851CD85226EF368BDD22F8C76C3B87D6E086A38127C18C9F4AAEAB5DC47FE22C81D7084EC26E7AF6E5F153F8113FC0F14DFF8E05F6F');
INSERT INTO "logs" VALUES(3,X'789C658ECB4EC3301045F7F98A51374DA4264313894785D8C11720F68E336D4699D8D6D8A60A5F4F9A0D089657F775DED558EA8D9DA09C7D4CA064C925B04604C4C4549D0A803716821D9E5963C2991D6110C3AE09CBEE00B26A783C003B789EFD90855ED60A40F26AC7E6EA752AABBF1BA39F09FBCC32446C9BA7E6AE0E4BD71C8FF5C3D974F77D3B20B94F14EE312C69F4EEE661E444755851CD85226EF368BDD22F8C76C3B87D6E086A38127C18C9F4AAEAB5DC47FE22C81D7084EC26E7AF6E5F153F8113FC0F14DFF8E05F6F');
INSERT INTO "logs" VALUES(4,X'789C658ECB4EC3301045F7F98A51374DA4264313894785D8C11720F68E336D4699D8D6D8A60A5F4F9A0D089657F775DED558EA8D9DA09C7D4CA064C925B04604C4C4549D0A803716821D9E5963C2991D6110C3AE09CBEE00B26A783C003B789EFD90855ED60A40F26AC7E6EA752AABBF1BA39F09FBCC32446C9BA7E6AE0E4BD71C8FF5C3D974F77D3B20B94F14EE312C69F4EEE661E444755851CD85226EF368BDD22F8C76C3B87D6E086A38127C18C9F4AAEAB5DC47FE22C81D7084EC26E7AF6E5F153F8113FC0F14DFF8E05F6F');
INSERT INTO "logs" VALUES(5,X'789C658ECB4EC3301045F7F98A51374DA4264313894785D8C11720F68E336D4699D8D6D8A60A5F4F9A0D089657F775DED558EA8D9DA09C7D4CA064C925B04604C4C4549D0A803716821D9E5963C2991D6110C3AE09CBEE00B26A783C003B789EFD90855ED60A40F26AC7E6EA752AABBF1BA39F09FBCC32446C9BA7E6AE0E4BD71C8FF5C3D974F77D3B20B94F14EE312C69F4EEE661E444755851CD85226EF368BDD22F8C76C3B87D6E086A38127C18C9F4AAEAB5DC47FE22C81D7084EC26E7AF6E5F153F8113FC0F14DFF8E05F6F');
INSERT INTO "logs" VALUES(11,X'789C658E4B4EC3301086F739C5A89B265293A189C4A342ECE00488BDE34C9B5126B635B6A9C2E949B301C1F67F7EEF6A2CF5C64E50CE3E2650B2E4125823026262AA4E05C01B0BC10ECFAC31E1CC8E702409343461D91D4056011E0FC00E9E673F64A197B50390BCDAB1B97A9DCAEAEFC8E867C23EB30C11DBE6A9B9ABC3D235C763FD7036DD7DDF0E48EE13857B0C4B1ABDBB791839511D565673A188DB3C5AAFF40BA3DD306E9F1B821A8E041F4632BDAA7A2DF791BF0872071C21BBC9F9ABDB57C54FE004FF03C537629F5FCD');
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
INSERT INTO "repros" VALUES(1,'plain','','# /// script
# dependencies = ["torch"]
# [tool.regtrack]
# signature = { type = "ValueError", message = "size u\\d+" }
# fixes = ["cure"]
# ///
import torch
torch.work()
','65dcb02308e9643b',1.79823099755276441576e+09,NULL);
INSERT INTO "repros" VALUES(2,'helped','','# /// script
# dependencies = ["torch"]
# [tool.regtrack]
# signature = { type = "ValueError", message = "size u\\d+" }
# ///
import _helper
import torch
torch.work()
','da9b20da04d8b445',1.79823099894693040848e+09,NULL);
CREATE TABLE revisions (
	hash VARCHAR NOT NULL, 
	source VARCHAR NOT NULL, 
	PRIMARY KEY (hash)
);
INSERT INTO "revisions" VALUES('65dcb02308e9643b','# /// script
# dependencies = ["torch"]
# [tool.regtrack]
# signature = { type = "ValueError", message = "size u\\d+" }
# fixes = ["cure"]
# ///
import torch
torch.work()
');
INSERT INTO "revisions" VALUES('da9b20da04d8b445','# /// script
# dependencies = ["torch"]
# [tool.regtrack]
# signature = { type = "ValueError", message = "size u\\d+" }
# ///
import _helper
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
INSERT INTO "trials" VALUES(1,1,'65dcb02308e9643b',1,'c21f51cb84e0466290dd8bf0e87f27b4','','cpu','cpu','cold',1.79823099382015132901e+09,1.01647578999973120517e-01,'pass','37e2797566','{"device_name":"x86_64","torch_version":"2.10.0","torch_file":"/first/home/builds/2.10.0-py3.11-efcb6d13/env/lib/python3.11/site-packages/torch/__init__.py","seed":1785505396,"why_cold":"a warm parent does not pay for one trial","env":{"PATH":"/usr/bin:/bin"}}',NULL);
INSERT INTO "trials" VALUES(2,1,'65dcb02308e9643b',2,'038d50996d6d468ebd0b4c1a4da5a88a','','cpu','cpu','cold',1.79823099430405402188e+09,9.77486749999343373929e-02,'bug','37e2797566','{"device_name":"x86_64","torch_version":"2.9.0","torch_file":"/first/home/builds/2.9.0-py3.11-7fa36b2d/env/lib/python3.11/site-packages/torch/__init__.py","seed":122983379,"why_cold":"a warm parent does not pay for one trial","env":{"PATH":"/usr/bin:/bin"}}','{"kind":"exception","chain":[{"type":"ValueError","message":"size u3 is unknown","bases":["Exception","BaseException"],"frames":[["/first/mine/plain.py",8,"<module>"],["/first/home/builds/2.9.0-py3.11-7fa36b2d/env/lib/python3.11/site-packages/torch/core.py",2,"work"]]}]}');
INSERT INTO "trials" VALUES(3,1,'65dcb02308e9643b',2,'6ed7d30a51d146f59d6d3aafe4ce27d4','','cpu','cpu','cold',1.79823099442458224296e+09,1.10378892999960953602e-01,'bug','37e2797566','{"device_name":"x86_64","torch_version":"2.9.0","torch_file":"/first/home/builds/2.9.0-py3.11-7fa36b2d/env/lib/python3.11/site-packages/torch/__init__.py","seed":1536901919,"why_cold":"it was asked for","env":{"PATH":"/usr/bin:/bin"}}','{"kind":"exception","chain":[{"type":"ValueError","message":"size u3 is unknown","bases":["Exception","BaseException"],"frames":[["/first/mine/plain.py",8,"<module>"],["/first/home/builds/2.9.0-py3.11-7fa36b2d/env/lib/python3.11/site-packages/torch/core.py",2,"work"]]}]}');
INSERT INTO "trials" VALUES(4,1,'65dcb02308e9643b',2,'d0af2820f6144766bbb8f8be3727e7a6','','cpu','cpu','cold',1.79823099442537832261e+09,1.38828676999992239871e-01,'bug','37e2797566','{"device_name":"x86_64","torch_version":"2.9.0","torch_file":"/first/home/builds/2.9.0-py3.11-7fa36b2d/env/lib/python3.11/site-packages/torch/__init__.py","seed":201195063,"why_cold":"it was asked for","env":{"PATH":"/usr/bin:/bin"}}','{"kind":"exception","chain":[{"type":"ValueError","message":"size u3 is unknown","bases":["Exception","BaseException"],"frames":[["/first/mine/plain.py",8,"<module>"],["/first/home/builds/2.9.0-py3.11-7fa36b2d/env/lib/python3.11/site-packages/torch/core.py",2,"work"]]}]}');
INSERT INTO "trials" VALUES(5,1,'65dcb02308e9643b',2,'d0da1fa3764e418cacd450c0591bb6cf','','cpu','cpu','cold',1.79823099455023813252e+09,9.4618762000095557596e-02,'bug','37e2797566','{"device_name":"x86_64","torch_version":"2.9.0","torch_file":"/first/home/builds/2.9.0-py3.11-7fa36b2d/env/lib/python3.11/site-packages/torch/__init__.py","seed":2100378358,"why_cold":"it was asked for","env":{"PATH":"/usr/bin:/bin"}}','{"kind":"exception","chain":[{"type":"ValueError","message":"size u3 is unknown","bases":["Exception","BaseException"],"frames":[["/first/mine/plain.py",8,"<module>"],["/first/home/builds/2.9.0-py3.11-7fa36b2d/env/lib/python3.11/site-packages/torch/core.py",2,"work"]]}]}');
INSERT INTO "trials" VALUES(6,1,'65dcb02308e9643b',1,'ca016d1710e949ba805f04c0bae4c2de','','cpu','cpu','cold',1.79823099466636419302e+09,9.07656360000146378297e-02,'pass','37e2797566','{"device_name":"x86_64","torch_version":"2.10.0","torch_file":"/first/home/builds/2.10.0-py3.11-efcb6d13/env/lib/python3.11/site-packages/torch/__init__.py","seed":654860416,"why_cold":"it was asked for","env":{"PATH":"/usr/bin:/bin"}}',NULL);
INSERT INTO "trials" VALUES(7,1,'65dcb02308e9643b',1,'8ee37cca68484454a1824f77b5c1fdeb','','cpu','cpu','cold',1.79823099466713094704e+09,1.10781547999977192375e-01,'pass','37e2797566','{"device_name":"x86_64","torch_version":"2.10.0","torch_file":"/first/home/builds/2.10.0-py3.11-efcb6d13/env/lib/python3.11/site-packages/torch/__init__.py","seed":1498341671,"why_cold":"it was asked for","env":{"PATH":"/usr/bin:/bin"}}',NULL);
INSERT INTO "trials" VALUES(8,1,'65dcb02308e9643b',1,'9c8c6c8ead0546b38d479074f0db3c20','','cpu','cpu','cold',1.79823099477021288872e+09,1.0569751800005633413e-01,'pass','37e2797566','{"device_name":"x86_64","torch_version":"2.10.0","torch_file":"/first/home/builds/2.10.0-py3.11-efcb6d13/env/lib/python3.11/site-packages/torch/__init__.py","seed":1706078593,"why_cold":"it was asked for","env":{"PATH":"/usr/bin:/bin"}}',NULL);
INSERT INTO "trials" VALUES(9,1,'65dcb02308e9643b',2,'c9102d8fd9954a2c96c94ae210d50fa9','{"fixes": {"cure": "40b1f817108b"}}','cpu','cpu','cold',1.7982309961310808658e+09,1.25361049999924034636e-01,'pass','37e2797566','{"device_name":"x86_64","torch_version":"2.9.0","torch_file":"/first/home/builds/2.9.0-py3.11-7fa36b2d/env/lib/python3.11/site-packages/torch/__init__.py","seed":1925293604,"why_cold":"a warm parent does not pay for one trial","fixes":[{"name":"cure","status":"applied","reason":"patched work","revision":"40b1f817108b"}],"env":{"PATH":"/usr/bin:/bin"}}',NULL);
INSERT INTO "trials" VALUES(10,1,'65dcb02308e9643b',3,'92d14d9d862340fb839417d6c544a4dc','','cpu','cpu','cold',1.79823099743369603162e+09,1.08950458999970578588e-01,'pass','37e2797566','{"device_name":"x86_64","torch_version":"2.9.0","torch_file":"/first/home/builds/2.9.0-py3.11-7fa36b2d/overlays/e7e4f993a7868491/torch/__init__.py","seed":118936242,"why_cold":"a warm parent does not pay for one trial","env":{"PATH":"/usr/bin:/bin"}}',NULL);
INSERT INTO "trials" VALUES(11,2,'da9b20da04d8b445',2,'1c64fd7852794fc9b0552da855e2e66b','','cpu','cpu','cold',1.79823099873640370374e+09,0.0887010400000463,'bug','37e2797566','{"device_name":"x86_64","torch_version":"2.9.0","torch_file":"/first/home/builds/2.9.0-py3.11-7fa36b2d/env/lib/python3.11/site-packages/torch/__init__.py","seed":1162614907,"why_cold":"it imports other code","env":{"PATH":"/usr/bin:/bin"}}','{"kind":"exception","chain":[{"type":"ValueError","message":"size u3 is unknown","bases":["Exception","BaseException"],"frames":[["/first/mine/helped.py",8,"<module>"],["/first/home/builds/2.9.0-py3.11-7fa36b2d/env/lib/python3.11/site-packages/torch/core.py",2,"work"]]}]}');
INSERT INTO "trials" VALUES(12,2,'da9b20da04d8b445',1,'ebfbec0869a24271bbce5910e815f662','','cpu','cpu','cold',1.79823099884787321097e+09,9.28877879999845390557e-02,'pass','37e2797566','{"device_name":"x86_64","torch_version":"2.10.0","torch_file":"/first/home/builds/2.10.0-py3.11-efcb6d13/env/lib/python3.11/site-packages/torch/__init__.py","seed":543433584,"why_cold":"it imports other code","env":{"PATH":"/usr/bin:/bin"}}',NULL);
CREATE INDEX ix_builds_slot ON builds (slot);
CREATE INDEX trials_by_series ON trials (repro_id, variant, revision, device, judged_by, build_id, started, outcome);
CREATE INDEX trials_by_build ON trials (build_id, repro_id);
COMMIT;
