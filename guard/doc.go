// Package guard decides whether a write may happen, and keeps what it replaces.
//
// Programs that only want to read and write files safely should use the text service in guard/text, which also finds
// the workspace and its mount. From this package they need only [Intent], [Mark], [Error], [Refusal] and [Loss].
//
// A [Guard] serves one workspace, and stands between three other parts. The mount (package fusefs) tells it what each
// process reads, and asks it before each destructive step. Package policy gives the verdicts, but does no I/O, so the
// guard loads the file for it. Package history stores the old content and the journal. Paths are relative to the
// workspace, with slashes and without symlinks.
//
// # One save
//
// For `echo "$copy" > app.conf`, in a shell that has read the file earlier, the mount makes these calls:
//
//  1. [Guard.Observe], at the earlier read, tells the policy which version the shell has.
//  2. [Guard.Access], at the open, identifies the calling thread as a [Writer].
//  3. [Guard.Begin] starts an attempt: it locks the file's entry, loads the file and asks the policy. A refusal ends
//     here, in attempt.refuse. Otherwise the old content goes to history, a staging file is made, and the mount gets a
//     [Save]. For a new file, the call is [Guard.Create].
//  4. [Save.Changing] and [Save.Write], at each write, add to the staging file. Write already fails if the content so
//     far shows an outdated copy.
//  5. [Save.Flush], at each close of a descriptor, reports a refusal that is coming, but decides nothing.
//  6. [Save.Commit], after the last close, has the whole content judged, and renames the staging file into place. Then
//     attempt.recordWrite appends the change to the journal, and tells the policy that the writer has the new version.
//
// A removal or a rename is one attempt within one call, and needs no Save.
//
// # The types that describe a file
//
//   - history.State is a version with its content's hash and mode. It is a plain value, which the journal stores.
//     [Mark] is the same type, under the name that exported signatures use.
//   - snapshot is a State together with the file's bytes, if they were read. An attempt holds one.
//   - policy.Copy is what the policy remembers of a read or a save: a version, a time and a policy.Content. Opening a
//     file does not read it, so its hash may be learned only later. All the copies of one content therefore share one
//     *policy.Content, where a State would have a fixed hash.
//   - file is the guard's entry for a path. It has the path's lock, its latest stat and its open save.
//
// # The files
//
// The guard and its callers:
//
//	guard.go           opening and closing a Guard
//	statedir.go        the state folder, .dshfs
//	gitclean.go        protecting that folder from `git clean`
//	writer.go          who is calling
//	errors.go          Error and its codes
//
// What writers have read:
//
//	observe.go         reads, as events for the policy
//	observationlog.go  the log that lets observations outlive the daemon
//	harness.go         what agents' hooks report
//	read.go            reading a file together with its Mark
//
// What every change has in common:
//
//	file.go            the entry and the lock of each path
//	snapshot.go        loading a file from the disk
//	attempt.go         asking the policy for a verdict
//	policyfile.go      a file and its history, as the policy wants them
//	keep.go            getting the old content into history
//	record.go          recording an accepted write
//	refusal.go         recording a refused one
//	supersede.go       ending a conflict when its writer has tried again
//
// The kinds of change:
//
//	save.go            beginning a save, and writing to it
//	commit.go          publishing or abandoning it
//	expiry.go          a save that takes too long
//	contention.go      two writers at one file
//	recovery.go        saves that a crash has left open
//	remove.go          removing a file, and creating it again
//	rename.go          renaming a file
//	renamefolder.go    renaming a folder
//	link.go            links and symlinks
//	metadata.go        chmod, touch and the like
//	intent.go          the conditions that a writer can put on its write
//	put.go             such a write without a mount
//	announce.go        such a write through the mount
//	git.go             changes that git makes
//	outside.go         changes that have bypassed the guard
//	unmounted.go       changes that hooks find afterwards, without a mount
//
// Reports and history:
//
//	explain.go         Refusal, and its wording
//	modeltext.go       the wording of refusals and losses for a model
//	notices.go         what an agent has yet to be told
//	losses.go          uncommitted work that an accepted write has removed
//	trail.go           what has happened to a file
//	forget.go          erasing a file from history
package guard
