package instructions

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLimits(t *testing.T) {
	home, workspace := t.TempDir(), t.TempDir()
	for path, content := range map[string]string{
		home + "/AGENTS.md":   "broad",
		workspace + "/narrow": strings.Repeat("é", 100),
		workspace + "/huge":   strings.Repeat("x", 1<<20+1),
		workspace + "/latin1": "caf\xe9",
	} {
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	var warnings []string
	warn := func(w string) { warnings = append(warnings, filepath.Base(w)) }
	loader := New(Options{Names: []string{"narrow", "huge", "latin1"}, MaxBytes: 21}, home, workspace, warn)
	loader.Notices()
	notices := loader.Notices()
	if len(notices) != 2 || !strings.Contains(notices[0].Text, "no room") || !strings.Contains(notices[1].Text, "\n"+strings.Repeat("é", 10)+"\n[cut") {
		t.Errorf("notices %+v", notices)
	}
	if got := strings.Join(warnings, "; "); got != "huge is not used: it is over 1 MiB; latin1 is not used: it is not UTF-8 text" {
		t.Errorf("warnings: %s", got)
	}
}

func TestRootFileIsFoundInAnyLetterCase(t *testing.T) {
	workspace := t.TempDir()
	if err := os.WriteFile(workspace+"/Agents.md", []byte("use tabs"), 0o644); err != nil {
		t.Fatal(err)
	}
	notices := New(Options{Names: []string{"AGENTS.md"}, MaxBytes: 99}, t.TempDir(), workspace, nil).Notices()
	if len(notices) != 1 || !strings.Contains(notices[0].Text, "use tabs") {
		t.Errorf("notices %+v", notices)
	}
}
