package setup

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/internal/adapters"
)

func FuzzSettings(f *testing.F) {
	f.Add("{\r\n\t// mine\r\n\t\"hooks\": {\"Stop\": [{},],},\r\n}")
	f.Add(`{"hooks": {"Stop": [1, {"hooks": [{"command": 2}]}, {"command": "dshfs hook"}]}}`)
	f.Add("notes\n" + beginMarker + "\nold" + endMarker + "\nmore")
	f.Add("0\r")
	f.Fuzz(func(t *testing.T, content string) {
		grouped, flat := hooks{events: []string{"Stop"}}, hooks{events: []string{"Stop"}, flat: true}
		grouped.program(content)
		for _, set := range []func(string) (string, error){
			func(old string) (string, error) { return grouped.set(old, "dshfs", "claude", false) },
			func(old string) (string, error) { return flat.set(old, "dshfs", "cursor-agent", false) },
			func(old string) (string, error) { return setInstruction(old, false) },
		} {
			if once, err := set(content); err == nil {
				if twice, err := set(once); twice != once || err != nil {
					t.Errorf("a second run turns %q into %q, %v", once, twice, err)
				}
			}
		}
	})
}

func TestUTF16IsLeftAlone(t *testing.T) {
	if after, err := setInstruction("\xff\xfeh\x00i\x00", false); err == nil {
		t.Errorf("it became %q", after)
	}
}

// scratchHome has these files, and no agent on PATH.
func scratchHome(t *testing.T, files map[string]string) string {
	home := t.TempDir()
	for _, variable := range []string{"HOME", "USERPROFILE", "PATH"} {
		t.Setenv(variable, home)
	}
	for _, variable := range strings.Fields(
		"CLAUDE_CONFIG_DIR CODEX_HOME COPILOT_HOME GEMINI_CLI_HOME XDG_CONFIG_HOME PI_CODING_AGENT_DIR") {
		t.Setenv(variable, "")
	}
	for name, content := range files {
		path := filepath.Join(home, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte(content), 0o755))
	}
	return home
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func filesIn(t *testing.T, home string) map[string]string {
	files := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(home), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content, _ := os.ReadFile(filepath.Join(home, name))
			files[name] = string(content)
		}
		return err
	}))
	return files
}

func apply(t *testing.T, dshfs string, remove bool, names ...string) int {
	t.Helper()
	plan, err := Prepare(names, dshfs, remove)
	check(t, err)
	check(t, plan.Apply(t.Context()))
	return len(plan.Changes)
}

func TestEveryAgentIsSetUpOnceAndRemoved(t *testing.T) {
	for name, a := range agents {
		home := scratchHome(t, nil)
		if !slices.Contains(adapters.Agents(), a.programs[0]) {
			t.Errorf("%s has no adapter", name)
		}
		apply(t, "dshfs", false, name)
		if setUp, supported := IsSetUp(a.programs[0]); !setUp || !supported || apply(t, "dshfs", false, name) > 0 {
			t.Errorf("%s is not set up after one run", name)
		}
		for path, content := range filesIn(t, home) {
			if strings.HasSuffix(path, ".json") && !json.Valid([]byte(content)) || strings.Contains(content, "./report.ts") {
				t.Errorf("%s has\n%s", path, content)
			}
		}
		apply(t, "dshfs", true, name)
		if left := filesIn(t, home); len(left) > 0 {
			t.Errorf("%s: --remove leaves %v", name, left)
		}
	}
}

// released is what commit 618b0ce wrote, with its plugin and instruction shortened.
func released(command string) map[string]string {
	group := "[\n      {\"hooks\": [{\"type\": \"command\", \"command\": \"" + command + " hook\"}]}\n    ]"
	file := func(events ...string) string {
		return "{\n  \"hooks\": {\n    \"" + strings.Join(events, "\": "+group+",\n    \"") + "\": " + group + "\n  }\n}\n"
	}
	return map[string]string{
		".claude/settings.json":             file("PostToolUse", "PostToolUseFailure", "Stop"),
		".claude/CLAUDE.md":                 beginMarker + "\nOld.\n" + endMarker + "\n",
		".codex/hooks.json":                 file("PostToolUse", "Stop"),
		".config/opencode/plugins/dshfs.ts": `const command = "dshfs";` + "\nexport const Dshfs = () => {};\n",
	}
}

func TestReleasedSetupIsUpgradedOrRemoved(t *testing.T) {
	for _, command := range []string{"dshfs", "'/opt/my tools/dshfs'", `'/home/o'\\''neil/dshfs'`, `'C:\\bin\\dshfs.exe'`} {
		home := scratchHome(t, released(command))
		if lacking := NeedingSetup(); !slices.Equal(lacking, []string{"claude", "codex", "opencode"}) {
			t.Errorf("lacking: %v", lacking)
		}
		apply(t, "dshfs", false, Installed()...)
		settings := filesIn(t, home)[".claude/settings.json"]
		if NeedingSetup() != nil || strings.Count(settings, "dshfs") != 10 || strings.Count(settings, `"dshfs hook claude"`) != 10 {
			t.Errorf("%v lack hooks, and the settings are\n%s", NeedingSetup(), settings)
		}

		home = scratchHome(t, released(command))
		apply(t, "dshfs", true, Installed()...)
		if left := filesIn(t, home); len(left) > 0 {
			t.Errorf("--remove leaves %v", left)
		}
	}
}

func TestUsersOwnHooksStay(t *testing.T) {
	mine := map[string]string{
		".claude/settings.json": `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "dshfs hook --text | bell"}]}],
			"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "dshfs hook"}]}]}}`,
		".cursor/hooks.json": `{"version": 1, "hooks": {"stop": [{"command": "bell"}]}}`,
	}
	home := scratchHome(t, mine)
	apply(t, "dshfs", false, Installed()...)
	apply(t, "dshfs", true, Installed()...)
	if after := filesIn(t, home); !maps.Equal(after, mine) {
		t.Errorf("they became %q", after)
	}
}

func TestHookWithTheUsersTimeoutIsNotDoubled(t *testing.T) {
	const before = `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "dshfs hook", "timeout": 9}]}]}}`
	after, err := hooks{events: []string{"Stop"}}.set(before, "dshfs", "codex", false)
	if err != nil || after != strings.Replace(before, "dshfs hook", "dshfs hook codex", 1) {
		t.Errorf("it became %s, %v", after, err)
	}
}

func TestSetupLacksOnceItsDshfsIsGone(t *testing.T) {
	home := scratchHome(t, map[string]string{"o'neil's tools/dshfs.exe": ""})
	dshfs := filepath.Join(home, "o'neil's tools/dshfs.exe")
	apply(t, dshfs, false, Agents()...)
	if lacking := NeedingSetup(); lacking != nil {
		t.Errorf("lacking: %v", lacking)
	}
	check(t, os.Remove(dshfs))
	if lacking := NeedingSetup(); len(lacking) != len(agents) {
		t.Errorf("lacking: %v", lacking)
	}
	if _, supported := IsSetUp("aider"); supported {
		t.Error("aider has no hooks")
	}
}

func TestAgentsThatShareTheirInstructions(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links need a privilege there")
	}
	home := scratchHome(t, map[string]string{".codex/AGENTS.md": "Be brief.\n", ".claude/settings.json": "{}"})
	check(t, os.Symlink("../.codex/AGENTS.md", filepath.Join(home, ".claude/CLAUDE.md")))
	apply(t, "dshfs", false, Installed()...)
	if got := filesIn(t, home)[".codex/AGENTS.md"]; got != "Be brief.\n\n"+instruction {
		t.Errorf("it has %q", got)
	}
}
