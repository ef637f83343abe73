//go:build unix

package workspace

import (
	"bytes"
	"encoding/gob"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/hook"
	"github.com/dshfs/dshfs/test/support/fuzztest"
)

// requests returns what a client sends to call each operation with these arguments.
func requests(path, text string, n int64) (all [][]byte) {
	send := func(op string, in any) {
		var sent bytes.Buffer
		encoder := gob.NewEncoder(&sent)
		_, _ = encoder.Encode(request{protocol, op, identity.Label{Actor: identity.Actor(text)}, ""}), encoder.Encode(in)
		all = append(all, sent.Bytes())
	}
	mark := guard.Mark{Version: identity.Version{Ino: 1, Size: n}}
	for _, op := range []string{"stat", "seen", "why", "allow", "blame", "conflicts", "drop-conflict"} {
		send(op, box[string]{path})
	}
	for _, op := range []string{"show", "changes", "buffer", "changed-by"} {
		send(op, box[Observation]{Observation{Path: path, Mark: mark, Content: []byte(text)}})
	}
	intent := guard.Intent{Expect: mark, KeepRefused: n == 1}
	send("check", box[checkRequest]{checkRequest{path, intent, []byte(text)}})
	send("announce", box[announceRequest]{announceRequest{path, intent, n}})
	send("inspect", box[report.ChangeRef]{report.ChangeRef{Path: path, ID: history.ID(n)}})
	send("survey", box[history.ID]{history.ID(n)})
	call := hook.Call{Dir: path, Command: text, Reads: []string{path}, Writes: []hook.Write{{Path: path, Content: text}}, Output: text}
	for _, kind := range []hook.Kind{hook.Before, hook.After} {
		event := hook.Event{Kind: kind, Agent: "pi", Session: text, Dir: path, Prompt: text, Calls: []hook.Call{call}}
		send("hook", box[hook.Request]{hook.Request{Event: event}})
	}
	for _, op := range []string{"untold", "conclude", "status", "revision"} {
		send(op, box[None]{})
	}
	send("read", box[readRequest]{readRequest{Path: path, Limit: n, Shown: true}})
	send("log", box[report.LogQuery]{report.LogQuery{Path: path, Limit: int(n), Diffs: true}})
	send("content", box[report.Reference]{report.Reference{Path: path, Number: int(n), Conflict: text}})
	send("lost", box[report.LossQuery]{report.LossQuery{Path: path, Command: text}})
	send("shares", box[report.ShareQuery]{report.ShareQuery{Actor: identity.Actor(text), Use: report.Use(n), Paths: []string{path}}})
	return all
}

// serving returns a function that feeds one connection to a guard, which must
// neither panic, show a file outside its workspace, nor damage its history.
func serving(t testing.TB) func(t *testing.T, sent []byte) {
	const secret = "beside the workspace"
	dir := filepath.Join(fuzztest.TempDir(t), "w")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(os.Mkdir(dir, 0o755))
	must(os.WriteFile(dir+"/../outside", []byte(secret), 0o644))
	must(os.Symlink("..", dir+"/link"))
	g, err := guard.Open(dir, guard.Options{})
	must(err)
	t.Cleanup(g.Close)
	w, err := g.Caller(os.Getpid(), true)
	must(err)
	for _, content := range []string{"one\n", "two\n"} {
		_, err = g.Put(w, "d/f", []byte(content), 0, guard.Overwrite())
		must(err)
	}
	return func(t *testing.T, sent []byte) {
		var answer strings.Builder
		Serve(struct {
			io.Reader
			io.Writer
		}{bytes.NewReader(sent), &answer}, os.Getpid(), g, nil)
		if usage, err := g.History.Usage(); err != nil || usage.Damaged > 0 || strings.Contains(answer.String(), secret) {
			t.Fatalf("%q was answered by %q, and left %+v, %v", sent, &answer, usage, err)
		}
	}
}

func FuzzArguments(f *testing.F) {
	fuzztest.SkipMinimizing(f)
	for _, path := range []string{"d/f", ".", "", "../outside", "link/outside"} {
		f.Add(path, "A", int64(100))
	}
	f.Add("d/f", "a\tb\n", int64(-1))
	f.Fuzz(func(t *testing.T, path, text string, n int64) {
		serve := serving(t)
		for _, sent := range requests(path, text, n) {
			serve(t, sent)
		}
	})
}

func FuzzMessages(f *testing.F) {
	fuzztest.SkipMinimizing(f)
	f.Add(bytes.Join(requests("d/f", "A", 1)[:2], nil))
	for _, sent := range requests("d/f", "", 1)[7:12] {
		f.Add(sent)
	}
	f.Fuzz(serving(f))
}
