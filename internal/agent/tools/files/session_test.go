package files

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/guard/text"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/sessionlog"
)

// session is the file tools on the real guard, in a repository with no mount. Its calls are about the file f.
type session struct {
	*Workspace
	t      *testing.T
	tools  *tool.Registry
	policy sandbox.Policy
	callID string
}

type args = map[string]any

func replacing(old, with string) args { return args{"old_string": old, "new_string": with} }

func newSession(t *testing.T) session {
	t.Parallel()
	s := session{t: t, tools: &tool.Registry{}, policy: sandbox.Policy{Mode: sandbox.FullAccess}, callID: "1"}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	s.check(err)
	s.check(exec.Command("git", "init", "-q", "--template=", dir).Run())
	service, err := text.Open(dir, "bot")
	s.check(err)
	t.Cleanup(service.Close)
	log, err := sessionlog.Store{Root: t.TempDir()}.Create(sessionlog.Header{Cwd: dir})
	s.check(err)
	t.Cleanup(func() { s.check(log.Close()) })
	s.Workspace = New(Options{
		Service: service, Actor: "bot", Log: log, Readable: func(string) bool { return true }, Warn: func(w string) { t.Error(w) },
	})
	log.Watch(s.Record)
	for _, each := range append(s.Tools(), s.Editor()) {
		s.tools.Tools.Add(each)
	}
	return s
}

// afterReading returns a session in which the model has read f.
func afterReading(t *testing.T, content string) session {
	s := newSession(t)
	s.save(content)
	s.use("read", nil)
	return s
}

func (s session) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s session) path() string { return filepath.Join(s.dir, "f") }

// save changes f as another program would.
func (s session) save(content string) { s.check(os.WriteFile(s.path(), []byte(content), 0o600)) }

// call runs a tool, and returns a result that the model has yet to see.
func (s session) call(name string, given args) string {
	all := args{"file_path": "f"}
	if name == "str_replace_editor" {
		all = args{"path": "f"}
	}
	maps.Copy(all, given)
	encoded, err := json.Marshal(all)
	s.check(err)
	call := s.tools.Prepare(s.callID, name, string(encoded))
	call.Policy = s.policy
	result, failure := s.tools.Run(s.t.Context(), call)
	_, err = s.Log.Append(result.Notes...)
	s.check(err)
	return result.Outcome(failure)
}

// reply is the model's next message, by which it has seen all results so far.
func (s session) reply() { s.Record(sessionlog.Event{Type: sessionlog.AssistantMessage}) }

func (s session) use(name string, given args) string {
	defer s.reply()
	return s.call(name, given)
}

func (s session) expect(got string, parts ...string) {
	s.t.Helper()
	for _, want := range parts {
		if !strings.Contains(got, want) {
			s.t.Errorf("got %.500q, want %q in it", got, want)
		}
	}
}

func (s session) expectFile(want string) {
	s.t.Helper()
	if got, err := os.ReadFile(s.path()); string(got) != want {
		s.t.Errorf("f has %q (%v), want %q", got, err, want)
	}
}
