BEGIN TRANSACTION;
CREATE TABLE "cells" (
    "run_id" TEXT NOT NULL,
    "name" TEXT NOT NULL,
    "data" TEXT NOT NULL,
    PRIMARY KEY ("run_id", "name")) WITHOUT ROWID;
INSERT INTO "cells" VALUES('01MBG945K4R84P57VFQVC2R1YD','input','{"word":"hello"}');
INSERT INTO "cells" VALUES('01MBG9532WS2KYP4B7PDKTKGVR','input','{"word":"hello"}');
INSERT INTO "cells" VALUES('01MBG95360YZ0MV9F717A72FB0','input','{"word":"hello"}');
INSERT INTO "cells" VALUES('01MBG953944F34G9M6ECHTEW8T','input','{"word":"hello"}');
INSERT INTO "cells" VALUES('01MBG953944F34G9M6ECHTEW8T','signal:3','1');
INSERT INTO "cells" VALUES('01MBG953C8KS6HGHPM4K0QRRKS','input','{"word":"hello"}');
INSERT INTO "cells" VALUES('01MBG953FC3544YSEMV4JSYGS9','input','{"word":"hello"}');
INSERT INTO "cells" VALUES('01MBG953JGF3F591YE3TQHK4HA','input','{"word":"hello"}');
INSERT INTO "cells" VALUES('01MBG953JGF3F591YE3TQHK4HA','items:2','["one","two","three"]');
INSERT INTO "cells" VALUES('01MBG953JGF3F5922W2CZ6K1A9','input','{"word":"one"}');
INSERT INTO "cells" VALUES('01MBG953JGKHHN1WJ4ANQJBRN2','input','{"word":"two"}');
INSERT INTO "cells" VALUES('01MBG953NM6HCEKERQQJHZ5JDZ','input','{"word":"hello"}');
INSERT INTO "cells" VALUES('01MBG953RRF8ERTWHH0KVQ70Y1','input','{"word":"hello"}');
INSERT INTO "cells" VALUES('01MBG953VW1ZRM5BWZRE2QEVMT','input','{"word":"hello"}');
INSERT INTO "cells" VALUES('01MBG953VW1ZRM5BWZRE2QEVMT','undo:1','{"definition":"c4c864c38dc8985180a9cace3fcc45d421f4c4a207b2092d0921d82ff114e89c","block":"sequence/0/undo","index":null,"locals":{},"strand":0,"targets":[],"label":""}');
INSERT INTO "cells" VALUES('01MBG953Z0HHVYP843WV71CKDT','input','{"word":"hello"}');
INSERT INTO "cells" VALUES('01MBG95424TW8BGFMGXGBY1AHW','frozen','{"strands":[{"id":1,"frames":[{"block":"sequence","index":0,"single":false,"state":{},"retries":0}],"since":1799064032.3005,"role":"main","parent":null,"slot":0,"private":false,"own_variables":[],"locals":{},"definition":null,"wait":null,"news":null,"effect":null,"effects_made":0,"reserved":false,"late":{"seconds":0,"blind":null},"failure":{"code":"timeout","message":"The wait timed out.","step":"sequence/0","limit":null,"fatal":true},"only":null}],"effects":[]}');
INSERT INTO "cells" VALUES('01MBG95424TW8BGFMGXGBY1AHW','input','{"word":"hello"}');
INSERT INTO "cells" VALUES('01MBG95458TCMVBMSB2SK1JK5H','input','{"word":"hello"}');
INSERT INTO "cells" VALUES('01MBG9548CM08TP30PG74FHRYG','input','{"word":"hello"}');
INSERT INTO "cells" VALUES('01MBG95R2R2JC1EPFDRDSAW8J4','input','{"word":"hello"}');
INSERT INTO "cells" VALUES('01MBG95R5WZXXR4235TVG0BE30','input','{"word":"hello"}');
CREATE TABLE "definitions" (
    "hash" TEXT NOT NULL PRIMARY KEY,
    "document" TEXT NOT NULL);
INSERT INTO "definitions" VALUES('5f4c2e45d477fe471a11c72c2ce3e610425956f793c7ff8e5ad33edc4a7d39de','{"sequence":[{"delay":3600}]}');
INSERT INTO "definitions" VALUES('cba312501edd88b3dd389fcb30bfc03a6d72a35862d5000de2dcc56bc1dfae00','{"sequence":[{"delay":1200},{"variables":{"result":{"said":"{{ word }}"}}},{"response_variable":"result","stop":"Done."}],"mode":"queued"}');
INSERT INTO "definitions" VALUES('3b416d4b5b34859963ddae871732e9adc4c392bfb31d0b1c193858213cdc69f6','{"sequence":[{"response_variable":"result","wait_for_signal":{"name":["early","late"],"match":"all"}},{"response_variable":"result","stop":"Done."}]}');
INSERT INTO "definitions" VALUES('4bea42afc1d50cfd6ae9c7e80107db3f65227308aa8db1aa3554e4e2f4ba1bb3','{"sequence":[{"wait_for_signal":{"name":["go"],"timeout":1},"continue_on_timeout":false}]}');
INSERT INTO "definitions" VALUES('719499fb27f48c16cfa6280a75ea87ca79faf5ac7a4602f517be24c6700fe816','{"sequence":[{"continue_on_error":true,"write":{"topic":"home/heater/set","payload":"OFF","effect":"set","confirm":{"topic":["home/heater/state"],"until":"{{ value == ''OFF'' }}","timeout":1}}}]}');
INSERT INTO "definitions" VALUES('09f03fd652314856f8d425ea611c5384b235c1a746284db1b84306e7df8c4d2c','{"sequence":[{"variables":{"result":{"said":"{{ word }}"}}},{"delay":3600},{"response_variable":"result","stop":"Done."}]}');
INSERT INTO "definitions" VALUES('d6edc9301b76ab22b62caffd75684465ee205d568917ca108e7954e9d0a707e8','{"sequence":[{"wait_template":"{{ now().hour >= 13 }}"}]}');
INSERT INTO "definitions" VALUES('84cfdf663841470bb433d3585157b2b20fc0c6e0d2998be4f11f3382ac9fdb54','{"sequence":[{"generate":{"prompt":"Say something."}}]}');
INSERT INTO "definitions" VALUES('c4c864c38dc8985180a9cace3fcc45d421f4c4a207b2092d0921d82ff114e89c','{"sequence":[{"undo":[{"write":{"topic":"home/undone","effect":"set"}}],"write":{"topic":"home/valve/set","payload":"ON","effect":"set"}},{"wait_for_signal":{"name":["never"]}},{"write":{"topic":"home/valve/set","payload":"OFF","effect":"set"}}],"finally":[{"write":{"topic":"home/finally","effect":"set"}}]}');
INSERT INTO "definitions" VALUES('b82633152292a65aa03d1394897dd0192dce4f9406dde270fd701140012ccb0f','{"sequence":[{"response_variable":"said","for_each":{"items":["one","two","three"],"sequence":[{"response_variable":"child","run_flow":{"flow":"child","input":{"word":"{{ item }}"}}}],"max_parallel":2,"collect":"{{ child.said }}"}},{"variables":{"result":{"said":"{{ said }}"}}},{"response_variable":"result","stop":"Done."}]}');
INSERT INTO "definitions" VALUES('141db150bee2e19e39a4b617adf0b6371c4c8c75876ae024b19bd2b3a76c7830','{"sequence":[{"delay":1},{"write":{"topic":"home/feeder/set","payload":{"feed":10}}}],"late_after":5}');
INSERT INTO "definitions" VALUES('54dfaa12db4012897a4986818682d74885f26909169a306d3237fd82fc49a85f','{"sequence":[{"write":{"topic":"{{ given.full_topic.rstrip(''/'').replace(''%topic%'', given.name).replace(''%prefix%'', ''cmnd'') }}/TimedPower{{ given.relay }}","payload":"{{ ([remaining | round(0, ''ceil'') | int, 1] | max) * 1000 }}","effect":"set","confirm":{"topic":["{{ given.full_topic.rstrip(''/'').replace(''%topic%'', given.name).replace(''%prefix%'', ''stat'') }}/RESULT","{{ given.full_topic.rstrip(''/'').replace(''%topic%'', given.name).replace(''%prefix%'', ''stat'') }}/POWER","{{ given.full_topic.rstrip(''/'').replace(''%topic%'', given.name).replace(''%prefix%'', ''stat'') }}/POWER{{ given.relay }}"],"until":"{{ ((value_json.get(''POWER'' ~ given.relay, value_json.get(''POWER'') if given.relay == 1 else none) if value_json is mapping else value if given.relay == 1 or not topic.endswith(''POWER'') else none) == given.on_text) == wanted[given.attribute] }}","query":{"topic":"{{ given.full_topic.rstrip(''/'').replace(''%topic%'', given.name).replace(''%prefix%'', ''cmnd'') }}/POWER{{ given.relay }}"},"availability":["{{ given.full_topic.rstrip(''/'').replace(''%topic%'', given.name).replace(''%prefix%'', ''tele'') }}/LWT"],"when":"{{ (value_json.get(''POWER'' ~ given.relay, value_json.get(''POWER'') if given.relay == 1 else none) if value_json is mapping else value if given.relay == 1 or not topic.endswith(''POWER'') else none) in [given.on_text, given.off_text] }}","refused":"{{ value_json.Command == ''Unknown'' }}"},"target":"{{ given.full_topic.rstrip(''/'').replace(''%topic%'', given.name).replace(''%prefix%'', ''cmnd'') }}/POWER{{ given.relay }}","for":600,"off":{"topic":"{{ given.full_topic.rstrip(''/'').replace(''%topic%'', given.name).replace(''%prefix%'', ''cmnd'') }}/POWER{{ given.relay }}","payload":"{{ ''ON'' if wanted[given.attribute] else ''OFF'' }}","effect":"set","confirm":{"topic":["{{ given.full_topic.rstrip(''/'').replace(''%topic%'', given.name).replace(''%prefix%'', ''stat'') }}/RESULT","{{ given.full_topic.rstrip(''/'').replace(''%topic%'', given.name).replace(''%prefix%'', ''stat'') }}/POWER","{{ given.full_topic.rstrip(''/'').replace(''%topic%'', given.name).replace(''%prefix%'', ''stat'') }}/POWER{{ given.relay }}"],"until":"{{ ((value_json.get(''POWER'' ~ given.relay, value_json.get(''POWER'') if given.relay == 1 else none) if value_json is mapping else value if given.relay == 1 or not topic.endswith(''POWER'') else none) == given.on_text) == wanted[given.attribute] }}","query":{"topic":"{{ given.full_topic.rstrip(''/'').replace(''%topic%'', given.name).replace(''%prefix%'', ''cmnd'') }}/POWER{{ given.relay }}"},"availability":["{{ given.full_topic.rstrip(''/'').replace(''%topic%'', given.name).replace(''%prefix%'', ''tele'') }}/LWT"],"when":"{{ (value_json.get(''POWER'' ~ given.relay, value_json.get(''POWER'') if given.relay == 1 else none) if value_json is mapping else value if given.relay == 1 or not topic.endswith(''POWER'') else none) in [given.on_text, given.off_text] }}"},"target":"{{ given.full_topic.rstrip(''/'').replace(''%topic%'', given.name).replace(''%prefix%'', ''cmnd'') }}/POWER{{ given.relay }}","given":{"timer":{"type":"switch","value":true},"full_topic":{"type":"path","value":"%prefix%/%topic%"},"relay":{"type":"integer","min":1.0,"max":32.0,"value":1},"on_text":{"type":"text","value":"ON"},"off_text":{"type":"text","value":"OFF"},"attribute":{"value":"power"},"name":{"type":"level","value":"pump"}},"wanted":{"power":{"type":"switch","value":false}}},"given":{"timer":{"type":"switch","value":true},"full_topic":{"type":"path","value":"%prefix%/%topic%"},"relay":{"type":"integer","min":1.0,"max":32.0,"value":1},"on_text":{"type":"text","value":"ON"},"off_text":{"type":"text","value":"OFF"},"attribute":{"value":"power"},"name":{"type":"level","value":"pump"}},"wanted":{"power":{"type":"switch","options":[true],"value":true}}}}]}');
INSERT INTO "definitions" VALUES('2b68d9c7535d21ae8a77f84bfdf4ee169d6286ced7265624015989ab65315946','{"sequence":[{"parallel":[{"wait_for_trigger":[{"trigger":"mqtt","topic":"home/bell"}]},{"wait_for_trigger":[{"trigger":"cron","cron":"0 13 * * *"}]}]}]}');
INSERT INTO "definitions" VALUES('47e7cf654c686b7fa45ca167bd057ad6406b59390fb6f90cda036b6ec0ccf1dc','{"sequence":[{"approval":{"message":"Feed the cat?","remind":3600}},{"write":{"topic":"home/feeder/set","payload":{"feed":1}}}]}');
INSERT INTO "definitions" VALUES('0ebfacc40acac5f51f9d7a8362d5fb363f034761163f81ccea40fae54473ccdf','{"sequence":[{"action":"light.turn_on","target":{"entity_id":"light.hall"}}]}');
INSERT INTO "definitions" VALUES('b0f280ab31bda4a74e5f2139b7de92066cbcf751728e70238bcd006b9c9c24a0','{"sequence":[{"write":{"topic":"home/gate/set","confirm":{"topic":["home/gate/state"],"until":"{{ value == ''open'' }}","timeout":1}}}]}');
CREATE TABLE "flows" (
    "name" TEXT NOT NULL PRIMARY KEY,
    "definition" TEXT NOT NULL);
INSERT INTO "flows" VALUES('paused','5f4c2e45d477fe471a11c72c2ce3e610425956f793c7ff8e5ad33edc4a7d39de');
INSERT INTO "flows" VALUES('child','cba312501edd88b3dd389fcb30bfc03a6d72a35862d5000de2dcc56bc1dfae00');
INSERT INTO "flows" VALUES('signal','3b416d4b5b34859963ddae871732e9adc4c392bfb31d0b1c193858213cdc69f6');
INSERT INTO "flows" VALUES('failed','4bea42afc1d50cfd6ae9c7e80107db3f65227308aa8db1aa3554e4e2f4ba1bb3');
INSERT INTO "flows" VALUES('pending_off','719499fb27f48c16cfa6280a75ea87ca79faf5ac7a4602f517be24c6700fe816');
INSERT INTO "flows" VALUES('delay','09f03fd652314856f8d425ea611c5384b235c1a746284db1b84306e7df8c4d2c');
INSERT INTO "flows" VALUES('template','d6edc9301b76ab22b62caffd75684465ee205d568917ca108e7954e9d0a707e8');
INSERT INTO "flows" VALUES('model','84cfdf663841470bb433d3585157b2b20fc0c6e0d2998be4f11f3382ac9fdb54');
INSERT INTO "flows" VALUES('owing','c4c864c38dc8985180a9cace3fcc45d421f4c4a207b2092d0921d82ff114e89c');
INSERT INTO "flows" VALUES('flows','b82633152292a65aa03d1394897dd0192dce4f9406dde270fd701140012ccb0f');
INSERT INTO "flows" VALUES('late','141db150bee2e19e39a4b617adf0b6371c4c8c75876ae024b19bd2b3a76c7830');
INSERT INTO "flows" VALUES('device','54dfaa12db4012897a4986818682d74885f26909169a306d3237fd82fc49a85f');
INSERT INTO "flows" VALUES('trigger','2b68d9c7535d21ae8a77f84bfdf4ee169d6286ced7265624015989ab65315946');
INSERT INTO "flows" VALUES('approval','47e7cf654c686b7fa45ca167bd057ad6406b59390fb6f90cda036b6ec0ccf1dc');
INSERT INTO "flows" VALUES('connection','0ebfacc40acac5f51f9d7a8362d5fb363f034761163f81ccea40fae54473ccdf');
INSERT INTO "flows" VALUES('in_doubt','b0f280ab31bda4a74e5f2139b7de92066cbcf751728e70238bcd006b9c9c24a0');
CREATE TABLE "history" (
    "run_id" TEXT NOT NULL,
    "revision" INTEGER NOT NULL,
    "data" TEXT NOT NULL,
    PRIMARY KEY ("run_id", "revision"));
INSERT INTO "history" VALUES('01MBG945K4R84P57VFQVC2R1YD',1,'[[1799064000.1,"accepted",null,"command"]]');
INSERT INTO "history" VALUES('01MBG945K4R84P57VFQVC2R1YD',2,'[[1799064030.2,"step","sequence/0",null],[1799064030.2,"hold_asked","sequence/1",{"id":"01MBG952ZR19EPQAMMAQHYE1M2","message":"home/feeder/set is 0:00:29 late, after an outage. Run it anyway?"}]]');
INSERT INTO "history" VALUES('01MBG9532WS2KYP4B7PDKTKGVR',1,'[[1799064030.3,"accepted",null,"command"],[1799064030.3,"step","sequence/0",{"result":{"said":"hello"}}]]');
INSERT INTO "history" VALUES('01MBG95360YZ0MV9F717A72FB0',1,'[[1799064030.4,"accepted",null,"command"],[1799064030.4,"approval_asked","sequence/0",{"id":"01MBG95360YZ0MV9G6Q5776ZV5","message":"Feed the cat?"}]]');
INSERT INTO "history" VALUES('01MBG953944F34G9M6ECHTEW8T',1,'[[1799064030.5,"accepted",null,"command"]]');
INSERT INTO "history" VALUES('01MBG953944F34G9M6ECHTEW8T',2,'[[1799064031.6,"signal",null,"early"]]');
INSERT INTO "history" VALUES('01MBG953C8KS6HGHPM4K0QRRKS',1,'[[1799064030.6,"accepted",null,"command"]]');
INSERT INTO "history" VALUES('01MBG953FC3544YSEMV4JSYGS9',1,'[[1799064030.7,"accepted",null,"command"]]');
INSERT INTO "history" VALUES('01MBG953JGF3F591YE3TQHK4HA',1,'[[1799064030.8,"accepted",null,"command"],[1799064030.8,"started","sequence/0/for_each/sequence/0",{"flow":"child","runs":["01MBG953JGF3F5922W2CZ6K1A9"]}],[1799064030.8,"started","sequence/0/for_each/sequence/0",{"flow":"child","runs":["01MBG953JGKHHN1WJ4ANQJBRN2"]}]]');
INSERT INTO "history" VALUES('01MBG953JGF3F5922W2CZ6K1A9',1,'[[1799064030.8,"accepted",null,"01MBG953JGF3F591YE3TQHK4HA"]]');
INSERT INTO "history" VALUES('01MBG953JGKHHN1WJ4ANQJBRN2',1,'[[1799064030.8,"accepted",null,"01MBG953JGF3F591YE3TQHK4HA"]]');
INSERT INTO "history" VALUES('01MBG953NM6HCEKERQQJHZ5JDZ',1,'[[1799064030.9,"accepted",null,"command"]]');
INSERT INTO "history" VALUES('01MBG953RRF8ERTWHH0KVQ70Y1',1,'[[1799064031.0,"accepted",null,"command"],[1799064031.0,"sent","sequence/0",{"correlation_id":"01MBG953RRF8ERTWHH0KVQ70Y1-1-1","attempt":1}]]');
INSERT INTO "history" VALUES('01MBG953RRF8ERTWHH0KVQ70Y1',2,'[[1799064033.0005,"hold_asked","sequence/0",{"id":"01MBG955Q8VRDX7YZMF9Z5P7KZ","message":"home/gate/set may or may not have happened: the device has not reported since. Did it?"}]]');
INSERT INTO "history" VALUES('01MBG953VW1ZRM5BWZRE2QEVMT',1,'[[1799064031.1,"accepted",null,"command"],[1799064031.1,"sent","sequence/0",{"correlation_id":"01MBG953VW1ZRM5BWZRE2QEVMT-1-1","attempt":1}]]');
INSERT INTO "history" VALUES('01MBG953VW1ZRM5BWZRE2QEVMT',2,'[[1799064031.1,"effect","sequence/0",{"correlation_id":"01MBG953VW1ZRM5BWZRE2QEVMT-1-1","status":"sent","code":null}],[1799064031.1,"step","sequence/0",{"status":"sent","correlation_id":"01MBG953VW1ZRM5BWZRE2QEVMT-1-1","error":null}]]');
INSERT INTO "history" VALUES('01MBG953Z0HHVYP843WV71CKDT',1,'[[1799064031.2,"accepted",null,"command"],[1799064031.2,"sent","sequence/0",{"correlation_id":"01MBG953Z0HHVYP843WV71CKDT-1-1","attempt":1}]]');
INSERT INTO "history" VALUES('01MBG953Z0HHVYP843WV71CKDT',2,'[[1799064032.2,"sent","sequence/0",{"correlation_id":"01MBG953Z0HHVYP843WV71CKDT-1-1","attempt":2}]]');
INSERT INTO "history" VALUES('01MBG953Z0HHVYP843WV71CKDT',3,'[[1799064033.2005,"sent","sequence/0",{"correlation_id":"01MBG953Z0HHVYP843WV71CKDT-1-1","attempt":3}]]');
INSERT INTO "history" VALUES('01MBG953Z0HHVYP843WV71CKDT',4,'[[1799064034.201,"error","sequence/0",{"code":"unconfirmed","message":"home/heater/set was not confirmed after 3 sends. It stays pending."}],[1799064034.201,"completed",null,null]]');
INSERT INTO "history" VALUES('01MBG953Z0HHVYP843WV71CKDT',5,'[[1799064038.2015002,"sent","sequence/0",{"correlation_id":"01MBG953Z0HHVYP843WV71CKDT-1-1","attempt":4}]]');
INSERT INTO "history" VALUES('01MBG953Z0HHVYP843WV71CKDT',7,'[[1799064047.2025,"sent","sequence/0",{"correlation_id":"01MBG953Z0HHVYP843WV71CKDT-1-1","attempt":5}]]');
INSERT INTO "history" VALUES('01MBG95424TW8BGFMGXGBY1AHW',1,'[[1799064031.3,"accepted",null,"command"]]');
INSERT INTO "history" VALUES('01MBG95424TW8BGFMGXGBY1AHW',2,'[[1799064032.3005,"error","sequence/0",{"code":"timeout","message":"The wait timed out."}],[1799064032.3005,"failed","sequence/0","The wait timed out."]]');
INSERT INTO "history" VALUES('01MBG95458TCMVBMSB2SK1JK5H',1,'[[1799064031.4,"accepted",null,"command"]]');
INSERT INTO "history" VALUES('01MBG95458TCMVBMSB2SK1JK5H',2,'[[1799064031.7,"paused",null,null]]');
INSERT INTO "history" VALUES('01MBG9548CM08TP30PG74FHRYG',1,'[[1799064031.5,"accepted",null,"command"]]');
INSERT INTO "history" VALUES('01MBG9548CM08TP30PG74FHRYG',2,'[[1799064035.35,"hold_asked",null,{"id":"01MBG9580PXB0K1TE5SG81ZF6C","message":"The flow ''quarantined'' no longer exists."}]]');
INSERT INTO "history" VALUES('01MBG95R2R2JC1EPFDRDSAW8J4',1,'[[1799064051.8,"accepted",null,"command"],[1799064051.8,"sent","sequence/0",{"correlation_id":"01MBG95R2R2JC1EPFDRDSAW8J4-1-1","attempt":1}]]');
INSERT INTO "history" VALUES('01MBG95R5WZXXR4235TVG0BE30',1,'[[1799064051.9,"accepted",null,"command"],[1799064051.9,"sent","sequence/0",{"correlation_id":"01MBG95R5WZXXR4235TVG0BE30-1-1","attempt":1}]]');
CREATE TABLE "keys" (
    "key" TEXT NOT NULL PRIMARY KEY,
    "run_id" TEXT NOT NULL,
    "flow" TEXT NOT NULL,
    "input_hash" TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "keys" VALUES('approval','01MBG95360YZ0MV9F717A72FB0','approval','27a3f2500eb2ee1546e4a7441ad7e38e');
INSERT INTO "keys" VALUES('connection','01MBG953NM6HCEKERQQJHZ5JDZ','connection','27a3f2500eb2ee1546e4a7441ad7e38e');
INSERT INTO "keys" VALUES('delay','01MBG9532WS2KYP4B7PDKTKGVR','delay','27a3f2500eb2ee1546e4a7441ad7e38e');
INSERT INTO "keys" VALUES('device','01MBG95R2R2JC1EPFDRDSAW8J4','device','27a3f2500eb2ee1546e4a7441ad7e38e');
INSERT INTO "keys" VALUES('failed','01MBG95424TW8BGFMGXGBY1AHW','failed','27a3f2500eb2ee1546e4a7441ad7e38e');
INSERT INTO "keys" VALUES('flows','01MBG953JGF3F591YE3TQHK4HA','flows','27a3f2500eb2ee1546e4a7441ad7e38e');
INSERT INTO "keys" VALUES('in_doubt','01MBG953RRF8ERTWHH0KVQ70Y1','in_doubt','27a3f2500eb2ee1546e4a7441ad7e38e');
INSERT INTO "keys" VALUES('late','01MBG945K4R84P57VFQVC2R1YD','late','27a3f2500eb2ee1546e4a7441ad7e38e');
INSERT INTO "keys" VALUES('model','01MBG95R5WZXXR4235TVG0BE30','model','27a3f2500eb2ee1546e4a7441ad7e38e');
INSERT INTO "keys" VALUES('owing','01MBG953VW1ZRM5BWZRE2QEVMT','owing','27a3f2500eb2ee1546e4a7441ad7e38e');
INSERT INTO "keys" VALUES('paused','01MBG95458TCMVBMSB2SK1JK5H','paused','27a3f2500eb2ee1546e4a7441ad7e38e');
INSERT INTO "keys" VALUES('pending_off','01MBG953Z0HHVYP843WV71CKDT','pending_off','27a3f2500eb2ee1546e4a7441ad7e38e');
INSERT INTO "keys" VALUES('quarantined','01MBG9548CM08TP30PG74FHRYG','quarantined','27a3f2500eb2ee1546e4a7441ad7e38e');
INSERT INTO "keys" VALUES('signal','01MBG953944F34G9M6ECHTEW8T','signal','27a3f2500eb2ee1546e4a7441ad7e38e');
INSERT INTO "keys" VALUES('template','01MBG953FC3544YSEMV4JSYGS9','template','27a3f2500eb2ee1546e4a7441ad7e38e');
INSERT INTO "keys" VALUES('trigger','01MBG953C8KS6HGHPM4K0QRRKS','trigger','27a3f2500eb2ee1546e4a7441ad7e38e');
CREATE TABLE "ledger" (
    "run_id" TEXT NOT NULL,
    "number" INTEGER NOT NULL,
    "open" INTEGER NOT NULL,
    "data" TEXT NOT NULL,
    PRIMARY KEY ("run_id", "number"));
INSERT INTO "ledger" VALUES('01MBG945K4R84P57VFQVC2R1YD',3,1,'{"number":3,"correlation_id":"01MBG945K4R84P57VFQVC2R1YD-1-1","step":"sequence/1","order":{"kind":"mqtt","effect_class":"once","request":{"topic":"home/feeder/set","payload":"{\"feed\":10}","confirm":null},"label":"home/feeder/set","targets":["home/feeder/set feed"],"link":"mqtt","askable":false},"prepared_at":1799064030.2,"strand":1}');
INSERT INTO "ledger" VALUES('01MBG953NM6HCEKERQQJHZ5JDZ',2,1,'{"number":2,"correlation_id":"01MBG953NM6HCEKERQQJHZ5JDZ-1-1","step":"sequence/0","order":{"kind":"home_assistant","effect_class":"set","request":{"message":{"type":"call_service","domain":"light","service":"turn_on","service_data":{"entity_id":["light.hall"]}},"was_known":true,"entity_ids":["light.hall"],"expect":{"light.hall":{"values":["on"],"attribute":null,"moving":[]}},"settle_s":0},"label":"light.turn_on on light.hall","targets":["light.hall"],"link":"home_assistant","readable":true,"follow_up":true,"switches":"on","askable":false},"prepared_at":1799064030.9,"strand":1,"ranks":{"light.hall":1}}');
INSERT INTO "ledger" VALUES('01MBG953RRF8ERTWHH0KVQ70Y1',2,1,'{"number":2,"correlation_id":"01MBG953RRF8ERTWHH0KVQ70Y1-1-1","step":"sequence/0","order":{"kind":"mqtt","effect_class":"once","request":{"topic":"home/gate/set","payload":"","confirm":{"until":"{{ value == ''open'' }}","topics":["home/gate/state"],"availability":[],"variables":{},"settle_s":0,"silent_when_unchanged":false,"cached":false}},"label":"home/gate/set","targets":["home/gate/set"],"link":"mqtt","readable":true,"timeout_s":1.0,"askable":false},"prepared_at":1799064031.0,"strand":1,"phase":"asking","sends":1,"sent_at":1799064031.0,"expired":true,"ranks":{"home/gate/set":1}}');
INSERT INTO "ledger" VALUES('01MBG953VW1ZRM5BWZRE2QEVMT',2,0,'{"number":2,"correlation_id":"01MBG953VW1ZRM5BWZRE2QEVMT-1-1","step":"sequence/0","order":{"kind":"mqtt","effect_class":"set","request":{"topic":"home/valve/set","payload":"ON","confirm":null},"label":"home/valve/set","targets":["home/valve/set"],"link":"mqtt","switches":"on","risky":true,"askable":false},"prepared_at":1799064031.1,"strand":1,"phase":"settled","status":"sent","sends":1,"sent_at":1799064031.1,"accepted":true,"ranks":{"home/valve/set":1}}');
INSERT INTO "ledger" VALUES('01MBG953Z0HHVYP843WV71CKDT',2,1,'{"number":2,"correlation_id":"01MBG953Z0HHVYP843WV71CKDT-1-1","step":"sequence/0","order":{"kind":"mqtt","effect_class":"set","request":{"topic":"home/heater/set","payload":"OFF","confirm":{"until":"{{ value == ''OFF'' }}","topics":["home/heater/state"],"availability":[],"variables":{},"settle_s":0,"silent_when_unchanged":false,"cached":false}},"label":"home/heater/set","targets":["home/heater/set"],"link":"mqtt","readable":true,"timeout_s":1.0,"switches":"off","safe":true,"askable":false},"prepared_at":1799064031.2,"strand":7,"phase":"resting","sends":5,"sent_at":1799064047.2025,"expired":true,"ranks":{"home/heater/set":1},"alerted":true}');
INSERT INTO "ledger" VALUES('01MBG95R2R2JC1EPFDRDSAW8J4',2,1,'{"number":2,"correlation_id":"01MBG95R2R2JC1EPFDRDSAW8J4-1-1","step":"sequence/0","order":{"kind":"mqtt","effect_class":"set","request":{"topic":"cmnd/pump/TimedPower1","payload":"600000","confirm":{"until":"{{ ((value_json.get(''POWER'' ~ given.relay, value_json.get(''POWER'') if given.relay == 1 else none) if value_json is mapping else value if given.relay == 1 or not topic.endswith(''POWER'') else none) == given.on_text) == wanted[given.attribute] }}","when":"{{ (value_json.get(''POWER'' ~ given.relay, value_json.get(''POWER'') if given.relay == 1 else none) if value_json is mapping else value if given.relay == 1 or not topic.endswith(''POWER'') else none) in [given.on_text, given.off_text] }}","refused":"{{ value_json.Command == ''Unknown'' }}","query_payload":"","topics":["stat/pump/RESULT","stat/pump/POWER","stat/pump/POWER1"],"availability":["tele/pump/LWT"],"variables":{"given":{"timer":true,"full_topic":"%prefix%/%topic%","relay":1,"on_text":"ON","off_text":"OFF","attribute":"power","name":"pump"},"wanted":{"power":true}},"settle_s":0,"silent_when_unchanged":false,"cached":false,"query":{"topic":"cmnd/pump/POWER1","after_s":null}}},"label":"cmnd/pump/POWER1","targets":["cmnd/pump/POWER1"],"link":"mqtt","readable":true,"switches":"on"},"prepared_at":1799064051.8,"strand":1,"phase":"sending","sends":1,"sent_at":1799064051.8,"ranks":{"cmnd/pump/POWER1":1}}');
INSERT INTO "ledger" VALUES('01MBG95R5WZXXR4235TVG0BE30',2,1,'{"number":2,"correlation_id":"01MBG95R5WZXXR4235TVG0BE30-1-1","step":"sequence/0","order":{"kind":"generate","effect_class":"read","request":{"model":null,"messages":[{"role":"user","content":"Say something."}],"schema":null,"tools":[],"attach":[],"attached_bytes":0,"hint":"","max_tokens":1024},"label":"the model","timeout_s":null,"tokens":1204},"prepared_at":1799064051.9,"strand":1,"phase":"sending","sends":1,"sent_at":1799064051.9}');
CREATE TABLE "notes" (
    "name" TEXT NOT NULL PRIMARY KEY,
    "data" TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "notes" VALUES('caught_up','[2,1799064032.2]');
INSERT INTO "notes" VALUES('today','{"cost_units":7,"tokens":1204}');
CREATE TABLE "questions" (
    "id" TEXT NOT NULL PRIMARY KEY,
    "run_id" TEXT NOT NULL,
    "kind" TEXT NOT NULL,
    "pending" INTEGER NOT NULL,
    "data" TEXT NOT NULL);
INSERT INTO "questions" VALUES('01MBG952ZR19EPQAMMAQHYE1M2','01MBG945K4R84P57VFQVC2R1YD','hold',1,'{"id":"01MBG952ZR19EPQAMMAQHYE1M2","run_id":"01MBG945K4R84P57VFQVC2R1YD","flow":"late","kind":"hold","message":"home/feeder/set is 0:00:29 late, after an outage. Run it anyway?","choices":["run","skip","cancel"],"token":"7c65c1e582e2e662f728b4fa42485e3a","asked_at":1799064030.2,"strand":1,"step":"sequence/1","cause":"late","remind_s":3600.0,"detail":{"target":"home/feeder/set","late_s":29.100000143051147}}');
INSERT INTO "questions" VALUES('01MBG95360YZ0MV9G6Q5776ZV5','01MBG95360YZ0MV9F717A72FB0','approval',1,'{"id":"01MBG95360YZ0MV9G6Q5776ZV5","run_id":"01MBG95360YZ0MV9F717A72FB0","flow":"approval","kind":"approval","message":"Feed the cat?","choices":["approved","denied"],"token":"8133287637ebdcd9e87a1613e443df78","asked_at":1799064030.4,"strand":1,"step":"sequence/0","remind_s":3600.0,"until":1799150430.4}');
INSERT INTO "questions" VALUES('01MBG955Q8VRDX7YZMF9Z5P7KZ','01MBG953RRF8ERTWHH0KVQ70Y1','hold',1,'{"id":"01MBG955Q8VRDX7YZMF9Z5P7KZ","run_id":"01MBG953RRF8ERTWHH0KVQ70Y1","flow":"in_doubt","kind":"hold","message":"home/gate/set may or may not have happened: the device has not reported since. Did it?","choices":["landed","resend","cancel"],"token":"534097cabaf3897a3e70f16a55485822","asked_at":1799064033.0005,"strand":1,"step":"sequence/0","cause":"in_doubt","remind_s":3600.0,"detail":{"target":"home/gate/set","correlation_id":"01MBG953RRF8ERTWHH0KVQ70Y1-1-1","sent_at":1799064031.0,"readable":true,"evidence":null,"evidence_at":null}}');
INSERT INTO "questions" VALUES('01MBG9580PXB0K1TE5SG81ZF6C','01MBG9548CM08TP30PG74FHRYG','hold',1,'{"id":"01MBG9580PXB0K1TE5SG81ZF6C","run_id":"01MBG9548CM08TP30PG74FHRYG","flow":"quarantined","kind":"hold","message":"The flow ''quarantined'' no longer exists.","choices":["continue","migrate","restart","cancel"],"token":"cda8056c3d15eef738c1962e9148624f","asked_at":1799064035.35,"cause":"definition_changed","remind_s":3600.0,"detail":{"step":null,"current":null}}');
CREATE TABLE "receipts" (
    "id" TEXT NOT NULL PRIMARY KEY,
    "digest" TEXT NOT NULL,
    "at" REAL NOT NULL,
    "data" TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "receipts" VALUES('packet:1','84a02bb5236d5fcd1485fda8',1799064000.1,'{"ok":true,"run_id":"01MBG945K4R84P57VFQVC2R1YD","flow":"late","duplicate":false}');
INSERT INTO "receipts" VALUES('packet:10','edc559d70567bcb5284fb293',1799064031.1,'{"ok":true,"run_id":"01MBG953VW1ZRM5BWZRE2QEVMT","flow":"owing","duplicate":false}');
INSERT INTO "receipts" VALUES('packet:11','39277bf84ba529f3bfdf4ecf',1799064031.2,'{"ok":true,"run_id":"01MBG953Z0HHVYP843WV71CKDT","flow":"pending_off","duplicate":false}');
INSERT INTO "receipts" VALUES('packet:12','f82f76e2a92fc09f1ba977d7',1799064031.3,'{"ok":true,"run_id":"01MBG95424TW8BGFMGXGBY1AHW","flow":"failed","duplicate":false}');
INSERT INTO "receipts" VALUES('packet:13','f8ea3985c41c2c82c67e9cb4',1799064031.4,'{"ok":true,"run_id":"01MBG95458TCMVBMSB2SK1JK5H","flow":"paused","duplicate":false}');
INSERT INTO "receipts" VALUES('packet:14','0112f769d978d31a8b71e5a4',1799064031.5,'{"ok":true,"run_id":"01MBG9548CM08TP30PG74FHRYG","flow":"quarantined","duplicate":false}');
INSERT INTO "receipts" VALUES('packet:15','050fee465f8e80d60ada76d1',1799064031.6,'{"ok":true,"run_id":"01MBG953944F34G9M6ECHTEW8T","flow":"signal","run_ids":["01MBG953944F34G9M6ECHTEW8T"]}');
INSERT INTO "receipts" VALUES('packet:16','30076cc232aff65d844ba75f',1799064031.7,'{"ok":true,"run_id":"01MBG95458TCMVBMSB2SK1JK5H","flow":"paused","run_ids":["01MBG95458TCMVBMSB2SK1JK5H"]}');
INSERT INTO "receipts" VALUES('packet:17','21f70ba6b9c468f9eb3d18de',1799064051.8,'{"ok":true,"run_id":"01MBG95R2R2JC1EPFDRDSAW8J4","flow":"device","duplicate":false}');
INSERT INTO "receipts" VALUES('packet:18','5fee1a16d4eeec2b4fc7807b',1799064051.9,'{"ok":true,"run_id":"01MBG95R5WZXXR4235TVG0BE30","flow":"model","duplicate":false}');
INSERT INTO "receipts" VALUES('packet:2','a5e364c7f3b9a3ec3fb0edbb',1799064030.3,'{"ok":true,"run_id":"01MBG9532WS2KYP4B7PDKTKGVR","flow":"delay","duplicate":false}');
INSERT INTO "receipts" VALUES('packet:3','6e6e2bef6e649b96db352f5d',1799064030.4,'{"ok":true,"run_id":"01MBG95360YZ0MV9F717A72FB0","flow":"approval","duplicate":false}');
INSERT INTO "receipts" VALUES('packet:4','b7b888ba9537935b7d4f5326',1799064030.5,'{"ok":true,"run_id":"01MBG953944F34G9M6ECHTEW8T","flow":"signal","duplicate":false}');
INSERT INTO "receipts" VALUES('packet:5','dbe0115366a85edc26e24948',1799064030.6,'{"ok":true,"run_id":"01MBG953C8KS6HGHPM4K0QRRKS","flow":"trigger","duplicate":false}');
INSERT INTO "receipts" VALUES('packet:6','ff81622f2ad591d1da3cfcca',1799064030.7,'{"ok":true,"run_id":"01MBG953FC3544YSEMV4JSYGS9","flow":"template","duplicate":false}');
INSERT INTO "receipts" VALUES('packet:7','db9681f2472f1140e2357bc9',1799064030.8,'{"ok":true,"run_id":"01MBG953JGF3F591YE3TQHK4HA","flow":"flows","duplicate":false}');
INSERT INTO "receipts" VALUES('packet:8','c5182b007edb6cd4e00dfccd',1799064030.9,'{"ok":true,"run_id":"01MBG953NM6HCEKERQQJHZ5JDZ","flow":"connection","duplicate":false}');
INSERT INTO "receipts" VALUES('packet:9','c16c4ef667ffaf3d6d6b2ae1',1799064031.0,'{"ok":true,"run_id":"01MBG953RRF8ERTWHH0KVQ70Y1","flow":"in_doubt","duplicate":false}');
CREATE TABLE "run_artifacts" (
    "run_id" TEXT NOT NULL,
    "sha256" TEXT NOT NULL,
    PRIMARY KEY ("run_id", "sha256")) WITHOUT ROWID;
CREATE TABLE "runs" (
    "id" TEXT NOT NULL PRIMARY KEY,
    "flow" TEXT NOT NULL,
    "status" TEXT NOT NULL,
    "finished_at" REAL,
    "created_at" REAL NOT NULL,
    "definition" TEXT NOT NULL,
    "pins" TEXT NOT NULL,
    "key" TEXT,
    "updated_at" REAL NOT NULL,
    "epoch" INTEGER NOT NULL,
    "checkpoint_version" INTEGER NOT NULL,
    "data" TEXT NOT NULL);
INSERT INTO "runs" VALUES('01MBG945K4R84P57VFQVC2R1YD','late','needs_attention',NULL,1799064000.1,'141db150bee2e19e39a4b617adf0b6371c4c8c75876ae024b19bd2b3a76c7830','{}','late',1799064030.2,2,1,'{"id":"01MBG945K4R84P57VFQVC2R1YD","flow":"late","definition":"141db150bee2e19e39a4b617adf0b6371c4c8c75876ae024b19bd2b3a76c7830","created_at":1799064000.1,"updated_at":1799064030.2,"status":"needs_attention","key":"late","input_hash":"27a3f2500eb2ee1546e4a7441ad7e38e","counter":4,"revision":2,"usage":{"transitions":1,"cost_units":1.0,"state_bytes":16},"reserved":1,"started":true}');
INSERT INTO "runs" VALUES('01MBG9532WS2KYP4B7PDKTKGVR','delay','waiting',NULL,1799064030.3,'09f03fd652314856f8d425ea611c5384b235c1a746284db1b84306e7df8c4d2c','{}','delay',1799064030.3,2,1,'{"id":"01MBG9532WS2KYP4B7PDKTKGVR","flow":"delay","definition":"09f03fd652314856f8d425ea611c5384b235c1a746284db1b84306e7df8c4d2c","created_at":1799064030.3,"updated_at":1799064030.3,"status":"waiting","key":"delay","input_hash":"27a3f2500eb2ee1546e4a7441ad7e38e","counter":2,"revision":1,"usage":{"transitions":1,"state_bytes":42},"started":true}');
INSERT INTO "runs" VALUES('01MBG95360YZ0MV9F717A72FB0','approval','waiting',NULL,1799064030.4,'47e7cf654c686b7fa45ca167bd057ad6406b59390fb6f90cda036b6ec0ccf1dc','{}','approval',1799064030.4,2,1,'{"id":"01MBG95360YZ0MV9F717A72FB0","flow":"approval","definition":"47e7cf654c686b7fa45ca167bd057ad6406b59390fb6f90cda036b6ec0ccf1dc","created_at":1799064030.4,"updated_at":1799064030.4,"status":"waiting","key":"approval","input_hash":"27a3f2500eb2ee1546e4a7441ad7e38e","counter":2,"revision":1,"usage":{"state_bytes":16},"started":true}');
INSERT INTO "runs" VALUES('01MBG953944F34G9M6ECHTEW8T','signal','waiting',NULL,1799064030.5,'3b416d4b5b34859963ddae871732e9adc4c392bfb31d0b1c193858213cdc69f6','{}','signal',1799064031.6,2,1,'{"id":"01MBG953944F34G9M6ECHTEW8T","flow":"signal","definition":"3b416d4b5b34859963ddae871732e9adc4c392bfb31d0b1c193858213cdc69f6","created_at":1799064030.5,"updated_at":1799064031.6,"status":"waiting","key":"signal","input_hash":"27a3f2500eb2ee1546e4a7441ad7e38e","counter":3,"revision":2,"usage":{"state_bytes":16},"started":true,"signals":[["early",3]]}');
INSERT INTO "runs" VALUES('01MBG953C8KS6HGHPM4K0QRRKS','trigger','waiting',NULL,1799064030.6,'2b68d9c7535d21ae8a77f84bfdf4ee169d6286ced7265624015989ab65315946','{}','trigger',1799064030.6,2,1,'{"id":"01MBG953C8KS6HGHPM4K0QRRKS","flow":"trigger","definition":"2b68d9c7535d21ae8a77f84bfdf4ee169d6286ced7265624015989ab65315946","created_at":1799064030.6,"updated_at":1799064030.6,"status":"waiting","key":"trigger","input_hash":"27a3f2500eb2ee1546e4a7441ad7e38e","counter":7,"revision":1,"usage":{"state_bytes":16},"started":true}');
INSERT INTO "runs" VALUES('01MBG953FC3544YSEMV4JSYGS9','template','waiting',NULL,1799064030.7,'d6edc9301b76ab22b62caffd75684465ee205d568917ca108e7954e9d0a707e8','{}','template',1799064030.7,2,1,'{"id":"01MBG953FC3544YSEMV4JSYGS9","flow":"template","definition":"d6edc9301b76ab22b62caffd75684465ee205d568917ca108e7954e9d0a707e8","created_at":1799064030.7,"updated_at":1799064030.7,"status":"waiting","key":"template","input_hash":"27a3f2500eb2ee1546e4a7441ad7e38e","counter":2,"revision":1,"usage":{"state_bytes":16},"started":true}');
INSERT INTO "runs" VALUES('01MBG953JGF3F591YE3TQHK4HA','flows','waiting',NULL,1799064030.8,'b82633152292a65aa03d1394897dd0192dce4f9406dde270fd701140012ccb0f','{}','flows',1799064030.8,2,1,'{"id":"01MBG953JGF3F591YE3TQHK4HA","flow":"flows","definition":"b82633152292a65aa03d1394897dd0192dce4f9406dde270fd701140012ccb0f","created_at":1799064030.8,"updated_at":1799064030.8,"status":"waiting","key":"flows","input_hash":"27a3f2500eb2ee1546e4a7441ad7e38e","counter":10,"revision":1,"usage":{"state_bytes":16,"for_each_items":3,"started_workflows":2},"started":true}');
INSERT INTO "runs" VALUES('01MBG953JGF3F5922W2CZ6K1A9','child','waiting',NULL,1799064030.8,'cba312501edd88b3dd389fcb30bfc03a6d72a35862d5000de2dcc56bc1dfae00','{}',NULL,1799064030.8,2,1,'{"id":"01MBG953JGF3F5922W2CZ6K1A9","flow":"child","definition":"cba312501edd88b3dd389fcb30bfc03a6d72a35862d5000de2dcc56bc1dfae00","created_at":1799064030.8,"updated_at":1799064030.8,"status":"waiting","input_hash":"a21351dd1bb622d766b4425c456a3665","parent":"01MBG953JGF3F591YE3TQHK4HA","awaited_by":[["01MBG953JGF3F591YE3TQHK4HA",4,7]],"counter":2,"revision":1,"usage":{"state_bytes":14},"started":true}');
INSERT INTO "runs" VALUES('01MBG953JGKHHN1WJ4ANQJBRN2','child','queued',NULL,1799064030.8,'cba312501edd88b3dd389fcb30bfc03a6d72a35862d5000de2dcc56bc1dfae00','{}',NULL,1799064030.8,2,1,'{"id":"01MBG953JGKHHN1WJ4ANQJBRN2","flow":"child","definition":"cba312501edd88b3dd389fcb30bfc03a6d72a35862d5000de2dcc56bc1dfae00","created_at":1799064030.8,"updated_at":1799064030.8,"input_hash":"726ed39bfb8c7a2ea29e698ea083da02","parent":"01MBG953JGF3F591YE3TQHK4HA","awaited_by":[["01MBG953JGF3F591YE3TQHK4HA",5,9]],"counter":2,"revision":1,"usage":{"state_bytes":14},"queued":true}');
INSERT INTO "runs" VALUES('01MBG953NM6HCEKERQQJHZ5JDZ','connection','waiting',NULL,1799064030.9,'0ebfacc40acac5f51f9d7a8362d5fb363f034761163f81ccea40fae54473ccdf','{"home_assistant:user":"drill","home_assistant_action:light.turn_on":"present"}','connection',1799064030.9,2,1,'{"id":"01MBG953NM6HCEKERQQJHZ5JDZ","flow":"connection","definition":"0ebfacc40acac5f51f9d7a8362d5fb363f034761163f81ccea40fae54473ccdf","created_at":1799064030.9,"updated_at":1799064030.9,"status":"waiting","key":"connection","input_hash":"27a3f2500eb2ee1546e4a7441ad7e38e","counter":3,"revision":1,"usage":{"cost_units":1.0,"state_bytes":16},"reserved":1,"started":true,"pins":{"home_assistant:user":"drill","home_assistant_action:light.turn_on":"present"}}');
INSERT INTO "runs" VALUES('01MBG953VW1ZRM5BWZRE2QEVMT','owing','waiting',NULL,1799064031.1,'c4c864c38dc8985180a9cace3fcc45d421f4c4a207b2092d0921d82ff114e89c','{}','owing',1799064031.1,2,1,'{"id":"01MBG953VW1ZRM5BWZRE2QEVMT","flow":"owing","definition":"c4c864c38dc8985180a9cace3fcc45d421f4c4a207b2092d0921d82ff114e89c","created_at":1799064031.1,"updated_at":1799064031.1,"status":"waiting","key":"owing","input_hash":"27a3f2500eb2ee1546e4a7441ad7e38e","counter":4,"revision":2,"usage":{"transitions":1,"cost_units":1.0,"state_bytes":16},"started":true,"debts":[{"definition":"c4c864c38dc8985180a9cace3fcc45d421f4c4a207b2092d0921d82ff114e89c","block":"sequence","index":2,"locals":{},"strand":1,"targets":["home/valve/set"],"label":"home/valve/set"}],"undos":1}');
INSERT INTO "runs" VALUES('01MBG95458TCMVBMSB2SK1JK5H','paused','paused',NULL,1799064031.4,'5f4c2e45d477fe471a11c72c2ce3e610425956f793c7ff8e5ad33edc4a7d39de','{}','paused',1799064031.7,2,1,'{"id":"01MBG95458TCMVBMSB2SK1JK5H","flow":"paused","definition":"5f4c2e45d477fe471a11c72c2ce3e610425956f793c7ff8e5ad33edc4a7d39de","created_at":1799064031.4,"updated_at":1799064031.7,"status":"paused","key":"paused","input_hash":"27a3f2500eb2ee1546e4a7441ad7e38e","counter":2,"revision":2,"usage":{"state_bytes":16},"started":true,"paused":true}');
INSERT INTO "runs" VALUES('01MBG95424TW8BGFMGXGBY1AHW','failed','failed',1799064032.3005,1799064031.3,'4bea42afc1d50cfd6ae9c7e80107db3f65227308aa8db1aa3554e4e2f4ba1bb3','{}','failed',1799064032.3005,2,1,'{"id":"01MBG95424TW8BGFMGXGBY1AHW","flow":"failed","definition":"4bea42afc1d50cfd6ae9c7e80107db3f65227308aa8db1aa3554e4e2f4ba1bb3","created_at":1799064031.3,"updated_at":1799064032.3005,"status":"failed","key":"failed","input_hash":"27a3f2500eb2ee1546e4a7441ad7e38e","counter":2,"revision":2,"usage":{"state_bytes":16},"started":true,"ending":{"kind":"failed","error":{"code":"timeout","message":"The wait timed out.","step":"sequence/0","fatal":true}}}');
INSERT INTO "runs" VALUES('01MBG953RRF8ERTWHH0KVQ70Y1','in_doubt','needs_attention',NULL,1799064031.0,'b0f280ab31bda4a74e5f2139b7de92066cbcf751728e70238bcd006b9c9c24a0','{}','in_doubt',1799064033.0005,2,1,'{"id":"01MBG953RRF8ERTWHH0KVQ70Y1","flow":"in_doubt","definition":"b0f280ab31bda4a74e5f2139b7de92066cbcf751728e70238bcd006b9c9c24a0","created_at":1799064031.0,"updated_at":1799064033.0005,"status":"needs_attention","key":"in_doubt","input_hash":"27a3f2500eb2ee1546e4a7441ad7e38e","counter":4,"revision":2,"usage":{"cost_units":1.0,"state_bytes":16},"reserved":1,"started":true}');
INSERT INTO "runs" VALUES('01MBG9548CM08TP30PG74FHRYG','quarantined','quarantined',NULL,1799064031.5,'5f4c2e45d477fe471a11c72c2ce3e610425956f793c7ff8e5ad33edc4a7d39de','{}','quarantined',1799064035.35,2,1,'{"id":"01MBG9548CM08TP30PG74FHRYG","flow":"quarantined","definition":"5f4c2e45d477fe471a11c72c2ce3e610425956f793c7ff8e5ad33edc4a7d39de","created_at":1799064031.5,"updated_at":1799064035.35,"status":"quarantined","key":"quarantined","input_hash":"27a3f2500eb2ee1546e4a7441ad7e38e","counter":2,"revision":2,"usage":{"state_bytes":16},"started":true,"quarantine":"01MBG9580PXB0K1TE5SG81ZF6C"}');
INSERT INTO "runs" VALUES('01MBG953Z0HHVYP843WV71CKDT','pending_off','completed',1799064048.203,1799064031.2,'719499fb27f48c16cfa6280a75ea87ca79faf5ac7a4602f517be24c6700fe816','{}','pending_off',1799064048.203,2,1,'{"id":"01MBG953Z0HHVYP843WV71CKDT","flow":"pending_off","definition":"719499fb27f48c16cfa6280a75ea87ca79faf5ac7a4602f517be24c6700fe816","created_at":1799064031.2,"updated_at":1799064048.203,"status":"completed","key":"pending_off","input_hash":"27a3f2500eb2ee1546e4a7441ad7e38e","counter":11,"revision":8,"usage":{"transitions":1,"cost_units":1.0,"state_bytes":16},"started":true,"ending":{"kind":"completed"}}');
INSERT INTO "runs" VALUES('01MBG95R2R2JC1EPFDRDSAW8J4','device','waiting',NULL,1799064051.8,'54dfaa12db4012897a4986818682d74885f26909169a306d3237fd82fc49a85f','{}','device',1799064051.8,2,1,'{"id":"01MBG95R2R2JC1EPFDRDSAW8J4","flow":"device","definition":"54dfaa12db4012897a4986818682d74885f26909169a306d3237fd82fc49a85f","created_at":1799064051.8,"updated_at":1799064051.8,"status":"waiting","key":"device","input_hash":"27a3f2500eb2ee1546e4a7441ad7e38e","counter":3,"revision":1,"usage":{"cost_units":1.0,"state_bytes":16},"reserved":1,"started":true,"debts":[{"definition":"54dfaa12db4012897a4986818682d74885f26909169a306d3237fd82fc49a85f","block":"sequence/0/write/off","index":0,"locals":{},"strand":1,"targets":["cmnd/pump/POWER1"],"label":"cmnd/pump/POWER1"}]}');
INSERT INTO "runs" VALUES('01MBG95R5WZXXR4235TVG0BE30','model','running',NULL,1799064051.9,'84cfdf663841470bb433d3585157b2b20fc0c6e0d2998be4f11f3382ac9fdb54','{}','model',1799064051.9,2,1,'{"id":"01MBG95R5WZXXR4235TVG0BE30","flow":"model","definition":"84cfdf663841470bb433d3585157b2b20fc0c6e0d2998be4f11f3382ac9fdb54","created_at":1799064051.9,"updated_at":1799064051.9,"status":"running","key":"model","input_hash":"27a3f2500eb2ee1546e4a7441ad7e38e","counter":3,"revision":1,"usage":{"cost_units":1.0,"state_bytes":16,"tokens":1204},"reserved":1,"started":true}');
CREATE TABLE "strands" (
    "run_id" TEXT NOT NULL,
    "id" INTEGER NOT NULL,
    "waits_on" TEXT,
    "since" REAL NOT NULL,
    "data" TEXT NOT NULL,
    PRIMARY KEY ("run_id", "id")) WITHOUT ROWID;
INSERT INTO "strands" VALUES('01MBG945K4R84P57VFQVC2R1YD',1,NULL,1799064030.2,'{"id":1,"frames":[{"block":"sequence","index":1,"state":{}}],"since":1799064030.2,"wait":{"kind":"hold","token":4,"since":1799064030.2,"question":"01MBG952ZR19EPQAMMAQHYE1M2"},"effect":3,"effects_made":1,"reserved":true,"late":{"seconds":29.100000143051147}}');
INSERT INTO "strands" VALUES('01MBG9532WS2KYP4B7PDKTKGVR',1,NULL,1799064030.3,'{"id":1,"frames":[{"block":"sequence","index":1,"state":{}}],"since":1799064030.3,"wait":{"kind":"delay","token":2,"since":1799064030.3}}');
INSERT INTO "strands" VALUES('01MBG95360YZ0MV9F717A72FB0',1,NULL,1799064030.4,'{"id":1,"frames":[{"block":"sequence","state":{}}],"since":1799064030.4,"wait":{"kind":"approval","token":2,"since":1799064030.4,"detail":{"approval_id":"01MBG95360YZ0MV9G6Q5776ZV5","message":"Feed the cat?"},"question":"01MBG95360YZ0MV9G6Q5776ZV5"}}');
INSERT INTO "strands" VALUES('01MBG953944F34G9M6ECHTEW8T',1,NULL,1799064030.5,'{"id":1,"frames":[{"block":"sequence","state":{}}],"since":1799064030.5,"wait":{"kind":"signal","token":2,"since":1799064030.5,"detail":{"name":"early","names":["early","late"]}}}');
INSERT INTO "strands" VALUES('01MBG953C8KS6HGHPM4K0QRRKS',1,NULL,1799064030.6,'{"id":1,"frames":[{"block":"sequence","state":{"group":2,"next":2,"active":2,"won":0,"failed":0,"result_bytes":0}}],"since":1799064030.6,"wait":{"kind":"branches","token":5,"since":1799064030.6}}');
INSERT INTO "strands" VALUES('01MBG953C8KS6HGHPM4K0QRRKS',3,'process',1799064030.6,'{"id":3,"frames":[{"block":"sequence/0/parallel","single":true,"state":{}}],"since":1799064030.6,"parent":1,"wait":{"kind":"trigger","token":6,"since":1799064030.6,"watch":{"specs":[{"id":"0","idx":"0","trigger":"mqtt","topic":"home/bell"}],"variables":{},"memos":[null]}}}');
INSERT INTO "strands" VALUES('01MBG953C8KS6HGHPM4K0QRRKS',4,'process',1799064030.6,'{"id":4,"frames":[{"block":"sequence/0/parallel","index":1,"single":true,"state":{}}],"since":1799064030.6,"parent":1,"slot":1,"wait":{"kind":"trigger","token":7,"since":1799064030.6,"watch":{"specs":[{"id":"0","idx":"0","trigger":"cron","cron":"0 13 * * *"}],"variables":{},"memos":[null]}}}');
INSERT INTO "strands" VALUES('01MBG953FC3544YSEMV4JSYGS9',1,'process',1799064030.7,'{"id":1,"frames":[{"block":"sequence","state":{}}],"since":1799064030.7,"wait":{"kind":"template","token":2,"since":1799064030.7,"watch":{"specs":[{"condition":"{{ now().hour >= 13 }}"}],"variables":{},"memos":[null]}}}');
INSERT INTO "strands" VALUES('01MBG953JGF3F591YE3TQHK4HA',1,NULL,1799064030.8,'{"id":1,"frames":[{"block":"sequence","state":{"group":3,"next":2,"active":2,"won":0,"failed":0,"result_bytes":0,"items":"items:2","count":3}}],"since":1799064030.8,"wait":{"kind":"branches","token":6,"since":1799064030.8}}');
INSERT INTO "strands" VALUES('01MBG953JGF3F591YE3TQHK4HA',4,NULL,1799064030.8,'{"id":4,"frames":[{"block":"sequence/0/for_each/sequence","state":{"child":"01MBG953JGF3F5922W2CZ6K1A9","token":7,"ended":[]}}],"since":1799064030.8,"parent":1,"private":true,"locals":{"item":"one"},"wait":{"kind":"flows","token":8,"since":1799064030.8,"detail":{"runs":["01MBG953JGF3F5922W2CZ6K1A9"]}}}');
INSERT INTO "strands" VALUES('01MBG953JGF3F591YE3TQHK4HA',5,NULL,1799064030.8,'{"id":5,"frames":[{"block":"sequence/0/for_each/sequence","state":{"child":"01MBG953JGKHHN1WJ4ANQJBRN2","token":9,"ended":[]}}],"since":1799064030.8,"parent":1,"slot":1,"private":true,"locals":{"item":"two"},"wait":{"kind":"flows","token":10,"since":1799064030.8,"detail":{"runs":["01MBG953JGKHHN1WJ4ANQJBRN2"]}}}');
INSERT INTO "strands" VALUES('01MBG953JGF3F5922W2CZ6K1A9',1,NULL,1799064030.8,'{"id":1,"frames":[{"block":"sequence","state":{}}],"since":1799064030.8,"wait":{"kind":"delay","token":2,"since":1799064030.8}}');
INSERT INTO "strands" VALUES('01MBG953JGKHHN1WJ4ANQJBRN2',1,NULL,1799064030.8,'{"id":1,"frames":[{"block":"sequence"}],"since":1799064030.8,"wait":{"kind":"flows","token":2,"since":1799064030.8,"detail":{"message":"Earlier runs of this flow go first."}}}');
INSERT INTO "strands" VALUES('01MBG953NM6HCEKERQQJHZ5JDZ',1,'link:home_assistant',1799064030.9,'{"id":1,"frames":[{"block":"sequence","state":{}}],"since":1799064030.9,"wait":{"kind":"connection","token":3,"since":1799064030.9,"detail":{"connection":"home_assistant"},"on":"link:home_assistant"},"effect":2,"effects_made":1,"reserved":true}');
INSERT INTO "strands" VALUES('01MBG953RRF8ERTWHH0KVQ70Y1',1,NULL,1799064033.0005,'{"id":1,"frames":[{"block":"sequence","state":{}}],"since":1799064033.0005,"wait":{"kind":"hold","token":4,"since":1799064033.0005,"question":"01MBG955Q8VRDX7YZMF9Z5P7KZ"},"effect":2,"effects_made":1,"reserved":true}');
INSERT INTO "strands" VALUES('01MBG953VW1ZRM5BWZRE2QEVMT',1,NULL,1799064031.1,'{"id":1,"frames":[{"block":"sequence","index":1,"state":{}}],"since":1799064031.1,"wait":{"kind":"signal","token":4,"since":1799064031.1,"detail":{"name":"never","names":["never"]}},"effects_made":1}');
INSERT INTO "strands" VALUES('01MBG953Z0HHVYP843WV71CKDT',7,NULL,1799064048.203,'{"id":7,"frames":[{"block":"sequence","single":true,"state":{}}],"since":1799064048.203,"role":"follow_up","definition":"719499fb27f48c16cfa6280a75ea87ca79faf5ac7a4602f517be24c6700fe816","wait":{"kind":"device","token":11,"since":1799064048.203,"detail":{"target":"home/heater/set"}},"effect":2}');
INSERT INTO "strands" VALUES('01MBG95458TCMVBMSB2SK1JK5H',1,NULL,1799064031.4,'{"id":1,"frames":[{"block":"sequence","state":{}}],"since":1799064031.4,"wait":{"kind":"delay","token":2,"since":1799064031.4}}');
INSERT INTO "strands" VALUES('01MBG9548CM08TP30PG74FHRYG',1,NULL,1799064031.5,'{"id":1,"frames":[{"block":"sequence","state":{}}],"since":1799064031.5,"wait":{"kind":"delay","token":2,"since":1799064031.5}}');
INSERT INTO "strands" VALUES('01MBG95R2R2JC1EPFDRDSAW8J4',1,NULL,1799064051.8,'{"id":1,"frames":[{"block":"sequence","state":{"timed":true}}],"since":1799064051.8,"wait":{"kind":"device","token":3,"since":1799064051.8,"detail":{"target":"cmnd/pump/POWER1"}},"effect":2,"effects_made":1,"reserved":true}');
INSERT INTO "strands" VALUES('01MBG95R5WZXXR4235TVG0BE30',1,NULL,1799064051.9,'{"id":1,"frames":[{"block":"sequence","state":{}}],"since":1799064051.9,"wait":{"kind":"work","token":3,"since":1799064051.9,"detail":{"target":"the model"}},"effect":2,"effects_made":1,"reserved":true}');
CREATE TABLE "targets" (
    "name" TEXT NOT NULL PRIMARY KEY,
    "issued" INTEGER NOT NULL,
    "sent" INTEGER NOT NULL,
    "holder" TEXT,
    "quiet_at" REAL NOT NULL) WITHOUT ROWID;
INSERT INTO "targets" VALUES('cmnd/pump/POWER1',1,1,NULL,1799064061.8);
INSERT INTO "targets" VALUES('home/gate/set',1,1,NULL,1799064033.0);
INSERT INTO "targets" VALUES('home/heater/set',1,1,NULL,1799064048.2025);
INSERT INTO "targets" VALUES('home/valve/set',1,1,NULL,1799064041.1);
INSERT INTO "targets" VALUES('light.hall',1,0,NULL,0.0);
CREATE TABLE "timers" (
    "run_id" TEXT NOT NULL,
    "name" TEXT NOT NULL,
    "due" REAL NOT NULL,
    "anchor" REAL,
    PRIMARY KEY ("run_id", "name")) WITHOUT ROWID;
INSERT INTO "timers" VALUES('','today',1799107200.0,NULL);
INSERT INTO "timers" VALUES('01MBG945K4R84P57VFQVC2R1YD','remind:01MBG952ZR19EPQAMMAQHYE1M2',1799067630.2,NULL);
INSERT INTO "timers" VALUES('01MBG9532WS2KYP4B7PDKTKGVR','wait:1',1799067630.3,NULL);
INSERT INTO "timers" VALUES('01MBG95360YZ0MV9F717A72FB0','remind:01MBG95360YZ0MV9G6Q5776ZV5',1799067630.4,NULL);
INSERT INTO "timers" VALUES('01MBG95360YZ0MV9F717A72FB0','wait:1',1799150430.4,NULL);
INSERT INTO "timers" VALUES('01MBG953JGF3F5922W2CZ6K1A9','wait:1',1799065230.8,NULL);
INSERT INTO "timers" VALUES('01MBG953RRF8ERTWHH0KVQ70Y1','remind:01MBG955Q8VRDX7YZMF9Z5P7KZ',1799067633.0005,NULL);
INSERT INTO "timers" VALUES('01MBG953Z0HHVYP843WV71CKDT','give_up:7',1799150434.201,NULL);
INSERT INTO "timers" VALUES('01MBG953Z0HHVYP843WV71CKDT','wait:7',1799064064.203,NULL);
INSERT INTO "timers" VALUES('01MBG95458TCMVBMSB2SK1JK5H','wait:1',1799067631.4,NULL);
INSERT INTO "timers" VALUES('01MBG9548CM08TP30PG74FHRYG','remind:01MBG9580PXB0K1TE5SG81ZF6C',1799067635.35,NULL);
INSERT INTO "timers" VALUES('01MBG9548CM08TP30PG74FHRYG','wait:1',1799067631.5,NULL);
INSERT INTO "timers" VALUES('01MBG95R2R2JC1EPFDRDSAW8J4','for:1',1799064651.8,NULL);
INSERT INTO "timers" VALUES('01MBG95R2R2JC1EPFDRDSAW8J4','wait:1',1799064061.8,NULL);
CREATE TABLE "variables" (
    "run_id" TEXT NOT NULL,
    "scope" INTEGER NOT NULL,
    "name" TEXT NOT NULL,
    "data" TEXT NOT NULL,
    PRIMARY KEY ("run_id", "scope", "name")) WITHOUT ROWID;
INSERT INTO "variables" VALUES('01MBG945K4R84P57VFQVC2R1YD',-1,'word','"hello"');
INSERT INTO "variables" VALUES('01MBG9532WS2KYP4B7PDKTKGVR',-1,'result','{"said":"hello"}');
INSERT INTO "variables" VALUES('01MBG9532WS2KYP4B7PDKTKGVR',-1,'word','"hello"');
INSERT INTO "variables" VALUES('01MBG95360YZ0MV9F717A72FB0',-1,'word','"hello"');
INSERT INTO "variables" VALUES('01MBG953944F34G9M6ECHTEW8T',-1,'word','"hello"');
INSERT INTO "variables" VALUES('01MBG953C8KS6HGHPM4K0QRRKS',-1,'word','"hello"');
INSERT INTO "variables" VALUES('01MBG953FC3544YSEMV4JSYGS9',-1,'word','"hello"');
INSERT INTO "variables" VALUES('01MBG953JGF3F591YE3TQHK4HA',-1,'word','"hello"');
INSERT INTO "variables" VALUES('01MBG953JGF3F5922W2CZ6K1A9',-1,'word','"one"');
INSERT INTO "variables" VALUES('01MBG953JGKHHN1WJ4ANQJBRN2',-1,'word','"two"');
INSERT INTO "variables" VALUES('01MBG953NM6HCEKERQQJHZ5JDZ',-1,'word','"hello"');
INSERT INTO "variables" VALUES('01MBG953RRF8ERTWHH0KVQ70Y1',-1,'word','"hello"');
INSERT INTO "variables" VALUES('01MBG953VW1ZRM5BWZRE2QEVMT',-1,'word','"hello"');
INSERT INTO "variables" VALUES('01MBG953Z0HHVYP843WV71CKDT',-1,'word','"hello"');
INSERT INTO "variables" VALUES('01MBG95424TW8BGFMGXGBY1AHW',-1,'word','"hello"');
INSERT INTO "variables" VALUES('01MBG95458TCMVBMSB2SK1JK5H',-1,'word','"hello"');
INSERT INTO "variables" VALUES('01MBG9548CM08TP30PG74FHRYG',-1,'word','"hello"');
INSERT INTO "variables" VALUES('01MBG95R2R2JC1EPFDRDSAW8J4',-1,'word','"hello"');
INSERT INTO "variables" VALUES('01MBG95R5WZXXR4235TVG0BE30',-1,'word','"hello"');
CREATE INDEX "ledger_open" ON "ledger" ("run_id", "number") WHERE "open";
CREATE INDEX "questions_run_id" ON "questions" ("run_id");
CREATE INDEX "questions_kind_id" ON "questions" ("kind", "id") WHERE "pending";
CREATE INDEX "runartifacts_sha256" ON "run_artifacts" ("sha256");
CREATE INDEX "runs_status_flow_id" ON "runs" ("status", "flow", "id");
CREATE INDEX "runs_flow_id" ON "runs" ("flow", "id");
CREATE INDEX "runs_finished_at" ON "runs" ("finished_at") WHERE ("finished_at" IS NOT NULL);
CREATE INDEX "strands_waits_on_since" ON "strands" ("waits_on", "since") WHERE ("waits_on" IS NOT NULL);
CREATE INDEX "timers_due" ON "timers" ("due");
COMMIT;
PRAGMA application_id = 1382641778;
PRAGMA user_version = 1;
