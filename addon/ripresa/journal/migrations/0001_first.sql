CREATE TABLE "cells" (
    "run_id" TEXT NOT NULL,
    "name" TEXT NOT NULL,
    "data" TEXT NOT NULL,
    PRIMARY KEY ("run_id", "name")) WITHOUT ROWID;

CREATE TABLE "definitions" (
    "hash" TEXT NOT NULL PRIMARY KEY,
    "document" TEXT NOT NULL);

CREATE TABLE "flows" (
    "name" TEXT NOT NULL PRIMARY KEY,
    "definition" TEXT NOT NULL);

CREATE TABLE "history" (
    "run_id" TEXT NOT NULL,
    "revision" INTEGER NOT NULL,
    "data" TEXT NOT NULL,
    PRIMARY KEY ("run_id", "revision"));

CREATE TABLE "keys" (
    "key" TEXT NOT NULL PRIMARY KEY,
    "run_id" TEXT NOT NULL,
    "flow" TEXT NOT NULL,
    "input_hash" TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE "ledger" (
    "run_id" TEXT NOT NULL,
    "number" INTEGER NOT NULL,
    "open" INTEGER NOT NULL,
    "data" TEXT NOT NULL,
    PRIMARY KEY ("run_id", "number"));
CREATE INDEX "ledger_open" ON "ledger" ("run_id", "number") WHERE "open";

CREATE TABLE "notes" (
    "name" TEXT NOT NULL PRIMARY KEY,
    "data" TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE "questions" (
    "id" TEXT NOT NULL PRIMARY KEY,
    "run_id" TEXT NOT NULL,
    "kind" TEXT NOT NULL,
    "pending" INTEGER NOT NULL,
    "data" TEXT NOT NULL);
CREATE INDEX "questions_run_id" ON "questions" ("run_id");
CREATE INDEX "questions_kind_id" ON "questions" ("kind", "id") WHERE "pending";

CREATE TABLE "receipts" (
    "id" TEXT NOT NULL PRIMARY KEY,
    "digest" TEXT NOT NULL,
    "at" REAL NOT NULL,
    "data" TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE "run_artifacts" (
    "run_id" TEXT NOT NULL,
    "sha256" TEXT NOT NULL,
    PRIMARY KEY ("run_id", "sha256")) WITHOUT ROWID;
CREATE INDEX "runartifacts_sha256" ON "run_artifacts" ("sha256");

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
CREATE INDEX "runs_status_flow_id" ON "runs" ("status", "flow", "id");
CREATE INDEX "runs_flow_id" ON "runs" ("flow", "id");
CREATE INDEX "runs_finished_at" ON "runs" ("finished_at") WHERE ("finished_at" IS NOT NULL);

CREATE TABLE "strands" (
    "run_id" TEXT NOT NULL,
    "id" INTEGER NOT NULL,
    "waits_on" TEXT,
    "since" REAL NOT NULL,
    "data" TEXT NOT NULL,
    PRIMARY KEY ("run_id", "id")) WITHOUT ROWID;
CREATE INDEX "strands_waits_on_since" ON "strands" ("waits_on", "since") WHERE ("waits_on" IS NOT NULL);

CREATE TABLE "targets" (
    "name" TEXT NOT NULL PRIMARY KEY,
    "issued" INTEGER NOT NULL,
    "sent" INTEGER NOT NULL,
    "holder" TEXT,
    "quiet_at" REAL NOT NULL) WITHOUT ROWID;

CREATE TABLE "timers" (
    "run_id" TEXT NOT NULL,
    "name" TEXT NOT NULL,
    "due" REAL NOT NULL,
    "anchor" REAL,
    PRIMARY KEY ("run_id", "name")) WITHOUT ROWID;
CREATE INDEX "timers_due" ON "timers" ("due");

CREATE TABLE "variables" (
    "run_id" TEXT NOT NULL,
    "scope" INTEGER NOT NULL,
    "name" TEXT NOT NULL,
    "data" TEXT NOT NULL,
    PRIMARY KEY ("run_id", "scope", "name")) WITHOUT ROWID;
