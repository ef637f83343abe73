// Package dsh tests the built dsh from the outside: as a command, in a terminal, in a browser and under an editor.
// It holds only tests. They need Linux, and are skipped under -short. The whole package takes minutes, so pick tests
// with -run. The model is always a scripted server on loopback (package scripted), so no test needs a key or the
// network.
//
// # Labels
//
// Many names start with a label, as in TestT2ShellOverwriteIsRefused. The letter is the area, and the number groups
// the tests of one scenario. Most here are T (the file tools), D (a model's mistakes, the sandbox and settings) and
// W (the page and the terminal). Package scenarios lists all the letters. A new test needs no label.
//
// # Adding a test
//
// Logic that can be tested without running dsh is tested in its own package. For the rest, script the model's tool
// calls, and match each result against a regular expression:
//
//	func TestEditOfAFileThatWasRead(t *testing.T) {
//		u := newUser(t)
//		u.write("f", "one\n")
//		expect(t, u.play(read("f"), edit("f", "one", "two")), "one", ok)
//		u.expectFile("f", "two\n")
//	}
//
// harness_test.go has these helpers. inBoth, in daily_test.go, runs one test in both the terminal and the page.
package dsh
