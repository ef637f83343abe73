//go:build linux

package scenarios

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.lsp.dev/jsonrpc2"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// `dshfs lsp` under a scripted editor, which is the test's own process. test/realeditors has the real ones.

type object = map[string]any

// scriptedEditor has the file f open. Unlike a real editor, it saves without checking whether the file has changed.
type scriptedEditor struct {
	w    *mounttest.Workspace
	conn jsonrpc2.Conn

	mu       sync.Mutex
	lines    []string
	version  int
	messages []string
}

func openEditor(w *mounttest.Workspace) *scriptedEditor {
	cmd := w.Command("dshfs", "lsp")
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		w.T.Fatal(err)
	}
	w.T.Cleanup(func() {
		input.Close()
		_ = cmd.Wait()
	})
	text := w.Read("f")
	e := &scriptedEditor{w: w, lines: slices.Collect(strings.Lines(text)), version: 1}
	e.conn = jsonrpc2.NewConn(jsonrpc2.NewHeaderStream(struct {
		io.Reader
		io.WriteCloser
	}{output, input}))
	e.conn.Go(context.Background(), e.handle)
	e.call("initialize", object{"capabilities": object{"workspace": object{"workspaceEdit": object{"documentChanges": true}}}})
	e.notify("textDocument/didOpen", object{"textDocument": object{"uri": e.uri(), "version": 1, "languageId": "", "text": text}})
	e.announceSave() // which returns once the server has looked at the file
	return e
}

func (e *scriptedEditor) uri() string { return "file://" + e.w.Path("f") }

func (e *scriptedEditor) notify(method string, params any) {
	_ = e.conn.Notify(context.Background(), method, params) // if the server has gone, the next call fails
}

func (e *scriptedEditor) call(method string, params any) {
	e.w.T.Helper()
	if _, err := e.conn.Call(context.Background(), method, params, nil); err != nil {
		e.w.T.Fatal(method, err)
	}
}

func (e *scriptedEditor) handle(_ context.Context, req *jsonrpc2.Request) (any, error) {
	var params struct {
		Message string
		Edit    struct {
			DocumentChanges []struct {
				TextDocument struct{ Version int }
				Edits        []struct {
					Range   struct{ Start, End struct{ Line int } }
					NewText string
				}
			}
		}
	}
	_ = json.Unmarshal(req.Params(), &params) // other requests have neither field, and are ignored
	e.mu.Lock()
	defer e.mu.Unlock()
	if params.Message != "" {
		e.messages = append(e.messages, params.Message)
	}
	if len(params.Edit.DocumentChanges) == 0 {
		return nil, nil
	}
	change := params.Edit.DocumentChanges[0]
	if change.TextDocument.Version != e.version {
		return object{"applied": false}, nil
	}
	for _, edit := range slices.Backward(change.Edits) {
		e.replace(edit.Range.Start.Line, edit.Range.End.Line, edit.NewText)
	}
	return object{"applied": true}, nil
}

// replace needs e.mu.
func (e *scriptedEditor) replace(first, end int, text string) {
	e.lines = slices.Replace(e.lines, first, end, slices.Collect(strings.Lines(text))...)
	e.version++
	change := object{"text": text, "range": object{"start": object{"line": first, "character": 0}, "end": object{"line": end, "character": 0}}}
	e.notify("textDocument/didChange", object{"textDocument": object{"uri": e.uri(), "version": e.version}, "contentChanges": []any{change}})
}

// retype changes the first line that has old.
func (e *scriptedEditor) retype(old, replacement string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	at := slices.IndexFunc(e.lines, func(line string) bool { return strings.Contains(line, old) })
	e.replace(at, at+1, strings.Replace(e.lines[at], old, replacement, 1))
}

func (e *scriptedEditor) text() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return strings.Join(e.lines, "")
}

func (e *scriptedEditor) shownMessages() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return strings.Join(e.messages, "\n")
}

func (e *scriptedEditor) awaitText(text string) {
	e.w.T.Helper()
	mounttest.Eventually(e.w.T, "the buffer has "+text, func() bool { return strings.Contains(e.text(), text) })
}

func (e *scriptedEditor) announceSave() {
	e.call("textDocument/willSaveWaitUntil", object{"textDocument": object{"uri": e.uri()}, "reason": 1})
}

func (e *scriptedEditor) write() error {
	err := os.WriteFile(e.w.Path("f"), []byte(e.text()), 0o644)
	if err == nil {
		e.notify("textDocument/didSave", object{"textDocument": object{"uri": e.uri()}})
	}
	return err
}

// save tries again, as a person would, if the machine was too busy to merge in time.
func (e *scriptedEditor) save() {
	e.w.T.Helper()
	mounttest.Eventually(e.w.T, "the editor saves", func() bool {
		e.announceSave()
		return e.write() == nil
	})
}

func TestL3BufferIsExactEvidence(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": settings})
	e, a := openEditor(w), w.Agent("A")
	a.Must("sed -i s/3/30/ f")
	e.awaitText("workers = 30")
	e.retype("30", "3")
	e.save()
	w.Has("f", settings)
	contains(t, a.Must("dshfs hook --text"), "-workers = 30")

	// The editor has read the file long ago, as for its local history, but its buffer lacks the change.
	e.retype("backlog = 4", "backlog = 41")
	a.Must("sed -i s/4/42/ f")
	w.Read("f")
	w.Must(pause)
	if err := e.write(); err == nil {
		t.Fatal("the change was overwritten")
	}
	mounttest.Eventually(t, "the person is asked", func() bool { return strings.Contains(e.shownMessages(), "A has changed lines that you are editing") })
	e.save()
	contains(t, w.Read("f"), "backlog = 41\n", "backlog = 42\n")
}

func TestL5AgentIsToldOfUnsavedTextOnce(t *testing.T) {
	withAndWithoutMount(t, files{"f": settings, "g": "other\n"}, func(t *testing.T, w *mounttest.Workspace) {
		e, a := openEditor(w), startHarness(w, "pi").session("a")
		e.retype("1", "10")
		mounttest.Eventually(t, "the agent is told", func() bool { return strings.Contains(a.read("f").Told, "unsaved changes to f") })
		equal(t, a.read("f").Told+a.read("g").Told, "")
		e.save()
		mounttest.Eventually(t, "the save is the user's", func() bool { return credited(w) == "user f" })
	})
}

func TestTypingAgainstAgentsEndsWithBoth(t *testing.T) {
	t.Parallel()
	const rounds = 20
	w := mounted(t, files{"f": numberedLines(2 * rounds)})
	e, random := openEditor(w), rand.New(rand.NewPCG(1, 0))
	agent := w.Dialogue("dshfs", "run", "--as", "A", "--", "bash", "-c",
		fmt.Sprintf(`for n in $(seq 2 2 %d); do until sed -i "s/^line $n$/& by A/" f; do :; done; sleep 0.0$((n %% 9)); done 2> /dev/null; echo done`,
			2*rounds))
	var want string
	for n := 1; n < 2*rounds; n += 2 {
		for _, key := range "typed" {
			e.retype(fmt.Sprintf("line %d", n), fmt.Sprintf("line %d%c", n, key))
			time.Sleep(time.Duration(random.IntN(15)) * time.Millisecond)
		}
		want += fmt.Sprintf("line %ddepyt\nline %d by A\n", n, n+1)
		if random.IntN(4) == 0 {
			e.save()
		}
	}
	agent.Hear()
	e.save()
	w.Has("f", want)
}

func TestServerSaysOnceThatSomethingIsWrong(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": settings})
	e := openEditor(w)
	for range 3 {
		e.notify("textDocument/didChange", object{"textDocument": "nonsense"})
	}
	e.save()
	equal(t, strings.Count(e.shownMessages(), "malformed"), 1)
}

func TestSaveIsNotHeldByAStoppedDaemon(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": settings})
	e, daemon := openEditor(w), decode[struct{ PID int }](t, w.Must("dshfs status --json")).PID
	_ = syscall.Kill(daemon, syscall.SIGSTOP)
	defer syscall.Kill(daemon, syscall.SIGCONT) //nolint:errcheck // it was there a moment ago
	e.retype("1", "10")
	e.announceSave()
	mounttest.Eventually(t, "the person is told", func() bool { return e.shownMessages() != "" })
	e.announceSave()
	equal(t, strings.Count(e.shownMessages(), "dshfs: "), 1)
}

// BenchmarkChangeShows times an agent's save of a 10,000-line file until it is in an unsaved buffer.
func BenchmarkChangeShows(b *testing.B) {
	w := mounttest.Mounted(b, files{"f": numberedLines(10_000)})
	e, a, n := openEditor(w), w.Agent("A"), 0
	e.retype("line 5000", "typed")
	var total time.Duration
	for b.Loop() {
		n++
		a.Must(fmt.Sprintf("sed -i '1s/.*/round %d/' f", n))
		began := time.Now()
		for want := fmt.Sprintf("round %d\n", n); !strings.HasPrefix(e.text(), want); {
			time.Sleep(time.Millisecond)
		}
		total += time.Since(began)
	}
	b.ReportMetric(float64(total.Milliseconds())/float64(n), "ms/shown")
}
