package files

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/guard/text"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/sessionlog"
)

// rig is a workspace in which the model has read the file f.
type rig struct {
	*Workspace
	t *testing.T
}

func newRig(t *testing.T, content string) rig {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	r := rig{t: t}
	r.check(exec.Command("git", "init", "-q", dir).Run())
	service, err := text.Open(dir, "bot")
	r.check(err)
	t.Cleanup(service.Close)
	log, err := sessionlog.Store{Root: t.TempDir()}.Create(sessionlog.Header{Cwd: dir})
	r.check(err)
	t.Cleanup(func() { r.check(log.Close()) })
	r.Workspace = New(Options{
		Service: service, Actor: "bot", Log: log, Readable: func(string) bool { return true }, Warn: func(w string) { t.Error(w) },
	})
	log.Watch(r.Record)
	r.save(content)
	r.settle(r.read(t.Context(), r.call(""), readArgs{Path: "f"}))
	return r
}

func (r rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r rig) save(content string) {
	r.check(os.WriteFile(filepath.Join(r.dir, "f"), []byte(content), 0o600))
}

func (r rig) call(command string) *tool.Call {
	return &tool.Call{ID: "1", Subject: tool.Subject{Command: command}, Policy: sandbox.Policy{Mode: sandbox.FullAccess}}
}

// settle lets the model see a result, and returns its text.
func (r rig) settle(result tool.Result, failure error) string {
	_, err := r.Log.Append(result.Notes...)
	r.check(err)
	r.Record(sessionlog.Event{Type: sessionlog.AssistantMessage})
	if failure != nil {
		return failure.Error()
	}
	return result.Text
}

func (r rig) command(saves string) {
	finish, result := r.AroundCall(r.call("sed")), tool.Result{}
	r.save(saves)
	finish(&result)
	r.settle(result, nil)
}

func (r rig) expect(got, want string) {
	r.t.Helper()
	if !strings.Contains(got, want) {
		r.t.Errorf("got %q, want %q", got, want)
	}
}

func (r rig) replaces(old string) string {
	return r.settle(r.edit(r.t.Context(), r.call(""), editArgs{Path: "f", Old: old, New: "new"}))
}

func TestCommandsChangePermitsAnEditButNoWholeWrite(t *testing.T) {
	r := newRig(t, "a\n")
	r.command("a\nb\n")
	r.expect(r.replaces("a"), "updated")
	r.expect(r.settle(r.write(t.Context(), r.call(""), writeArgs{Path: "f", Content: "new\n"})), "FS_STALE_VERSION")
}

func TestCommandDoesNotCoverAnEarlierChange(t *testing.T) {
	r := newRig(t, "a\n")
	r.save("a\nby hand\n")
	r.command("a\nby hand\nb\n")
	r.expect(r.replaces("b\n"), "FS_STALE_VERSION")
}

func TestMissQuotesOnlyAFileThatMayBeRead(t *testing.T) {
	r := newRig(t, "pin = 1234\n")
	r.expect(r.replaces("pin = 1235"), "1: pin = 1234")
	r.Readable = func(string) bool { return false }
	if got := r.replaces("pin = 1235"); strings.Contains(got, "1234") {
		t.Error(got)
	}
}

// withUnsaved is a Service in whose workspace a person has unsaved text.
type withUnsaved struct {
	Service
	since map[string]time.Time
}

func (s withUnsaved) Unsaved() map[string]time.Time { return s.since }

func TestModelIsToldOnceOfUnsavedText(t *testing.T) {
	r := newRig(t, "one\n")
	r.Service = withUnsaved{r.Service, map[string]time.Time{filepath.Join(r.dir, "f"): time.Unix(1, 0), "/unread": time.Unix(1, 0)}}
	if told := r.Notices(); len(told) != 1 || !strings.Contains(told[0].Text, "unsaved changes to f") || r.Notices() != nil {
		t.Fatal(told)
	}
}
