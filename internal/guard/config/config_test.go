package config

import (
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/dshfs/dshfs/publish"
)

const sample = `# ours
guard: ["dist/index.js"]

programs:
  agents:
    - Robot
history: {max_size: 1.5 GiB, max_age: 2W, max_file: 100kb}
`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := Config{
		Guard: []Pattern{"dist/index.js"}, Programs: Programs{Agents: []string{"Robot"}},
		History: History{MaxSize: 3 << 29, MaxAge: Age(14 * 24 * time.Hour), MaxFile: 100_000},
	}
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + sample)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, text := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"), "\n\n---\n" + strings.TrimSpace(sample), string(wide)} {
		if got, err := Parse([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "# nothing\n", "history:\n"} {
		if got, err := Parse([]byte(text)); err != nil || !reflect.DeepEqual(got, Default()) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"guard: []\nIgnore: []\n":                        "line 2: unknown key Ignore",
		"\nguard: dist\n":                                "line 2: want a list",
		"guard:\n\t- a\n":                                "line 2: a tab",
		"```yaml\nguard: []\n```\n":                      "line 1: a Markdown fence",
		"history:\n  max_age:\u00a01d\n  max_size: 1G\n": "line 2: a no-break space",
		"ignore:\n  - a\n  - *.log\n":                    "line 3: ",
		"ignore:\n  - a\n  - !keep\n":                    "line 3: want a pattern",
		"history:\n  max_age: 30\n":                      "line 2: want an age",
		"history:\n  max_size: -1GiB\n":                  "line 2: want a size",
		"guard: []\nguard: []\n":                         "line 2: ",
		strings.Repeat("a: 1\n", 2000):                   "line 1: over 100 keys",
		"- a\n":                                          "line 1: want keys and values",
		"guard: []\n---\nignore: []\n":                   "line 2: a second document",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), FileName+": "+want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestMisnamedFileIsNotPassedOver(t *testing.T) {
	dir := t.TempDir()
	root, err := publish.OpenRoot(dir)
	if err = errors.Join(err, os.WriteFile(dir+"/.dshfs.yml", []byte(sample), 0o644)); err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	if _, err := Load(root); err == nil || !strings.Contains(err.Error(), "rename it to .dshfs.yaml") {
		t.Fatal(err)
	}
}
