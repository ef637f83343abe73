package secrets

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/sessionlog"
)

// project is a workspace, and the texts that its Finder has asked to redact.
type project struct {
	*Finder
	t        *testing.T
	redacted []string
}

func newProject(t *testing.T) *project {
	p := &project{t: t}
	p.Finder = &Finder{
		Dir: t.TempDir(), Warn: func(text string) { t.Error(text) },
		Redact: func(texts ...string) { p.redacted = append(p.redacted, texts...) },
	}
	return p
}

func (p *project) write(name, content string) {
	path := filepath.Join(p.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		p.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		p.t.Fatal(err)
	}
}

// expect checks what has been redacted since it was last called.
func (p *project) expect(want ...string) {
	p.t.Helper()
	if !slices.Equal(p.redacted, want) {
		p.t.Errorf("redacted %q, want %q", p.redacted, want)
	}
	p.redacted = nil
}

func command(text string) *tool.Call {
	return &tool.Call{Tool: &tool.Tool{Name: "bash"}, Subject: tool.Subject{Command: text}, Arguments: text}
}

func TestWhatADotenvGivesAway(t *testing.T) {
	for line, want := range map[string][]string{
		"STRIPE_KEY=sk_test_0123456789":           {"sk_test_0123456789"},
		"DB_URL=postgres://me:pw0123456789x@db/a": {"pw0123456789x"},
		"DB_URL=postgres://me:pw1@db/a":           {"://me:pw1@"},
		"DB_PASSWORD = 'hunter'":                  {"DB_PASSWORD = 'hunter'", "DB_PASSWORD=hunter"},
		"MAX_TOKENS=4096":                         nil,
		"USE_PASSWORD=true":                       nil,
		"BUILD=a1b2c3d4e5f6a7b8":                  nil,

		"TLS_KEY='-----BEGIN KEY-----\nMIIB0123456789\nQUJD0123456789\n-----END KEY-----'": {"MIIB0123456789", "QUJD0123456789"},
	} {
		p := newProject(t)
		p.write(".env", line)
		p.LearnFolder(p.Dir)
		p.expect(want...)
	}
}

func TestWeakPasswordThatIsCommittedIsNoSecret(t *testing.T) {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	p := newProject(t)
	p.write("compose.yml", "- POSTGRES_PASSWORD=postgres\n")
	for _, args := range []string{"init -q", "add .", "-c user.name=t -c user.email=t@example.com commit -qm start"} {
		git := exec.Command("git", strings.Fields(args)...)
		git.Dir = p.Dir
		if output, err := git.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	p.write(".env", "POSTGRES_PASSWORD=postgres\nADMIN_PASSWORD=letmein\n")
	p.LearnFolder(p.Dir)
	p.expect("ADMIN_PASSWORD=letmein")
}

func TestFilesAreSearchedWhenACallLeadsToThem(t *testing.T) {
	p := newProject(t)
	p.write("api/.env.local", "A_KEY=api0123456789")
	p.write("api/.env.example", "A_KEY=example0123456789")
	p.write("web/.npmrc", "//registry.example.com/:_authToken=npm0123456789")
	p.AfterCall(command("ls api web"), &tool.Result{})
	p.expect()
	_ = p.BeforeCall(t.Context(), command("cd api && cat .env.local"))
	p.expect("api0123456789")
	p.AfterCall(command("grep -r Token"), &tool.Result{Text: "web/.npmrc:1: ..."})
	p.expect("npm0123456789")

	// The workspace's own .env is searched after every call, whenever it has changed.
	for _, value := range []string{"old0123456789", "newer0123456789"} {
		p.write(".env", "B_KEY="+value)
		p.AfterCall(command("make"), &tool.Result{})
		p.expect(value)
	}
}

func TestPlaceholderCannotBeSaved(t *testing.T) {
	for like, refused := range map[string]bool{"write": true, "edit": true, "read": false} {
		call := &tool.Call{Tool: &tool.Tool{}, Subject: tool.Subject{Like: like}, Arguments: sessionlog.Redacted}
		if err := RefusePlaceholder(t.Context(), call); (err != nil) != refused {
			t.Errorf("%s: %v", like, err)
		}
	}
	if err := RefusePlaceholder(t.Context(), command("echo '"+sessionlog.Redacted+"' > .env")); err == nil {
		t.Error("a command may save it")
	}
}

func TestMaskLeavesOutOnlyTheKey(t *testing.T) {
	p := newProject(t)
	p.write(".env", "PORT=1\nMODEL_KEY=sk-0123456789\n")
	m := &Masker{Path: filepath.Join(p.Dir, ".env"), Scratch: t.TempDir()}
	if mask, err := m.Mask("sk-another-0123456789"); mask.Path != "" || err != nil {
		t.Errorf("a file without the key gave %+v, %v", mask, err)
	}
	mask, err := m.Mask("sk-0123456789")
	if copied, _ := os.ReadFile(mask.StandIn); string(copied) != "PORT=1\nMODEL_KEY=\n" {
		t.Errorf("commands see %q: %v", copied, err)
	}
	m.Close()
	if _, err := os.Stat(mask.StandIn); err == nil {
		t.Error("the copy is left behind")
	}
}
