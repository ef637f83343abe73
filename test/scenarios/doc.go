// Package scenarios tests the built dshfs from the outside: on real mounts, with real shells, git, editors and build
// tools. It holds only tests. They need Linux with FUSE, and are skipped under -short. A test that lacks a program
// is skipped too, unless CI is set, when it fails. The whole package takes minutes, so pick tests with -run.
//
// In the tests, A and B are agents, and the user's terminals are plain shells.
//
// # Labels
//
// Many names start with a label, as in TestV1OldCopyIsRefused. The letter is the area. The number only groups the
// tests of one scenario, which may be in several packages: `git grep 'func TestV1[A-Z]'` finds them.
//
//	G  writes that the guard must refuse
//	N  ordinary work that the guard must not disturb
//	V  the verdict in hard cases, such as a writer that opens the file again but saves its old copy
//	E  editors, formatters, other agents and git as writers
//	R  the git repository: destructive commands, commits by actor, and views
//	A  telling agents apart, and their hooks and sandboxes
//	H  the history: undo, restore, merge, crashes and a full disk
//	K  what the history keeps, and bringing it back
//	L  editors with `dshfs lsp`
//	T  dsh's file tools
//	D  dsh with a model's mistakes, its sandbox and its settings
//	W  dsh's page and terminal
//
// So `go test -run '^TestR[0-9]' ./test/scenarios` runs one area. A new test needs no label.
//
// # Adding a test
//
// Logic that can be tested without a mount is tested in its own package. Add a test here when a real program or the
// kernel is part of the case. Put it in the file of its subject, and name it after what must hold:
//
//	func TestStaleRedirectionIsRefused(t *testing.T) {
//		t.Parallel()
//		w := mounted(t, files{"f": "one\n"})
//		a, b := w.Agent("A"), w.Agent("B")
//		a.Must("cat f")
//		b.Must("echo two >> f")
//		a.Refused("echo mine > f")
//		w.Has("f", "one\ntwo\n")
//	}
//
// Package mounttest has the fixture, and harness_test.go has a stand-in for an agent with hooks. With
// DSHFS_TEST_GUARD_OFF=1 nothing is mounted, so a test of a refusal must then fail.
package scenarios
