package sessionlog

// This file specifies the session log, which is DeepSeek Harness's format 0. In it, "history" means the messages that
// the model is sent. docs/session-log.md says what a user needs to know of the log.
//
// # Invariants
//
//  1. Events are numbered from 0 without gaps, and are never changed or removed.
//  2. History is a function of the events alone. The writer projects the bytes that it writes, so it sees what a
//     reader will.
//  3. A replacement cites every message that it hides.
//  4. One process writes a session at a time. Readers take no lock.
//  5. No request is sent unless it is what the log implies.
//
// For the fifth, the projection and the request encoder each keep a running fingerprint of the messages in history.
// Before a request the two are compared, and every call must have its result; otherwise the turn ends with
// `INVARIANT`. The body's SHA-256 is logged, for `dsh sessions verify`. All of this costs only the new messages.
//
// # Layout
//
// `$DSH_HOME/sessions/<project>/<id>/`, with folders 0700 and files 0600:
//
//   - `session.jsonl.zstd`, or `session.jsonl`: The log. Compressed, it is one zstd frame with a checksum for the
//     header, and one for each batch; `zstd -dc` reads it.
//   - `session.lock`: Locked by the writer. DeepSeek Harness takes no lock, so do not resume one session in both.
//   - `outline.json`: The title and status, which spare `dsh sessions list` reading the log. It is used only while
//     the log has the size and time that it names.
//   - `session.new`: A log or torn end that is about to be renamed into place. Nothing reads it.
//   - `torn-*`: The unfinished end that a repair cut off.
//   - `result-*.txt`, `output-*.txt`: Spilled results, and long command output. Both are redacted, the latter of the
//     secrets that dsh knew as the command ran.
//
// `<project>` is the working directory with separators as `-`, and other characters outside `A-Za-z0-9._-` as `~` and
// four hex digits: `/home/a b` gives `--home-a~0020b--`.
//
// # Records
//
// One JSON object a line. The first is the header; the rest are events.
//
//	{"type":"session","version":0,"id":"session-…","createdAt":1798769592702,"cwd":"/srv/app","delegationDepth":0}
//	{"type":"turn/start","seq":1,"time":1798769592710,"data":{"turn":1}}
//
// These are the types of events, with their data:
//
//   - `turn/start`, `turn/end`: `turn`, and at the end `reason`
//   - `step/start`, `step/end`: `turn`, `step`
//   - `agent/inbox/spliced`: A change to the messages that wait for the next turn or step
//   - `user/message`, `assistant/message`, `tool/result`: The messages of history
//   - `assistant/chunk`: A piece of a streamed reply, also of an attempt that failed
//   - `tool/call`: Logged before the tool runs
//   - `request/header`, `request/context`: Model, system prompt and tools; the latest holds
//   - `compaction/*`, `llm/retry*`, `approval/*`, `sandbox/mode`, `todo/write`, `session/title`,
//     `subagent/descriptor`: What their names say. `approval/decided` has `grant` if it covers later calls
//   - `tool/code-dispatch-start`: A call that a Code Mode program makes, with the id `<call>:code:<n>`
//   - `tool/code-dispatch`: That call's outcome
//   - `plan/mode`: Whether plan mode is on
//   - `goal/change`: The whole goal
//   - `hook/*`: Each hook that ran
//   - `session/end-seed`: Where the events that a resume or fork inherited end
//   - `dsh/request`: `version`, `dialect`, `bytes`, `sha256`; for a summary request, `aside`; once signed reasoning
//     has been refused, `replayFrom`, the first event whose own is still sent
//   - `dsh/observed`: `version`, `key`, `mark`, `by`, and how much of the file was shown: `whole`, `since` or `lines`
//   - `dsh/actor`: `version`, `name`: who is credited, if that was chosen
//   - `dsh/subagent`: `version`, `name`, and the child's `label` and `session`
//   - `dsh/subagent-owes`: `version`, `name`, and whether the child `owes` its parent an answer
//   - `dsh/tool`: `version`, and a tool that the model defined. With empty `code`, its removal
//
// Types outside format 0 are written with `"ignorable": true`, which DeepSeek Harness needs in order to open the log.
// dsh keeps and skips any type that it does not know. It also reads packed chunk rows and the format's early message
// shapes, which it does not write. An image block holds a hash; the bytes are in `$DSH_HOME/attachments`, and are
// sent if the request header says `vision`. `verify` needs them too.
//
// dsh adds three optional fields to the format. A block's `replay` is what its provider wants back, such as a
// signature. A usage's `costNanoUsd` is the cost of its `pricedTokens`, in billionths of a dollar.
//
// # History
//
// Each message has a `surfaceOp`. `"append"` adds it to the end of history. `{"op":"replace","start":S,"end":E}` puts
// it in place of the span from the message of event S to that of event E, and `sourceEventSeqs` must list all of
// them. A tool result may replace only the result of the same call.
//
// # What survives
//
// Events are written in batches.
//
//   - Written: before each request, and within 200 ms of any event. It then survives: SIGKILL.
//   - Written and synced: before each call that can change something, and at the end of a turn. It then survives: a
//     power cut.
//
// So nothing is changed without a durable record of the call. A crash can lose the last events, and a power cut also
// the steps since the last sync, which only read. A log that a power cut left empty is no session.
//
// If a write or sync fails, the session stops with `cannot write the session log` and the cause, and the call that
// was waiting does not run. A part-written batch is cut off again. The session resumes once the disk has recovered.
//
// Resuming repairs a crash by appending:
//
//  1. A torn end, which may run into zeros, is moved to `torn-*`, and the whole lines that it still yields are
//     written again.
//  2. Each unanswered call gets an error result: `TOOL_OUTCOME_UNKNOWN` if it had begun, and otherwise
//     `TOOL_NOT_STARTED`.
//  3. The step ends, and the turn ends as `interrupted`.
//
// Anything else is damage: a bad checksum, a complete line that does not parse, a gap in `seq`, or a replacement that
// breaks the rules. dsh names the place and never writes to that file. `dsh sessions fork --salvage` copies what
// comes before it. An uncompressed log has no checksums; `verify` still notices a changed message.
//
// A fork copies events unchanged into a new log, whose header has `parentSession` and `seedLength`. A subagent's
// header has `parentSession`, `origin: "subagent"` and its `delegationDepth`.
