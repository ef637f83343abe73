// Package identity answers three questions: which file is meant ([Target]), which version of it ([Version]), and who
// is writing ([Process], [Actor]).
//
// Files:
//
//   - target.go: resolving a path, and quoting it for people.
//   - version.go, stat_*.go: a file's version and stat on each system.
//
// Processes. Start with [Processes.Lookup], and follow it to readImage:
//
//   - actor.go: actors, and the label by which `dshfs run` assigns one.
//   - process.go: a process, its ancestors and what it is running.
//   - processes_*.go: the cache of processes, which notices execs and exits.
//   - image.go: which actor a process works for.
//   - programs.go: the table of known programs and their roles.
//   - identify.go: finding a process's program in that table.
//   - environment.go: the variables that show whose command a process is.
//   - procfs_linux.go, running_linux.go, proctable_*.go, procargs.go: reading the system's process table.
//
// Agents' sessions, of which one process may serve several:
//
//   - sessions.go: a process for each session, and the session's name.
//   - adopt.go: finding the session of a command that a harness has started.
//   - calls.go: finding the session for which the harness itself opens a file.
//   - registry.go, titles.go: the stored names and titles of sessions.
//
// runtime_*.go has the folder for this user's locks and sockets.
package identity
