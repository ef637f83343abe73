package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHomeThatUpstreamHasUsed(t *testing.T) {
	home := t.TempDir()
	write := func(name, content string) {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o700); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(filepath.Join(home, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("settings.yaml", "ui-theme: {preference: dark}")
	write("profiles/web/package.json",
		`{"dsh": {"profile": {"bundles": ["@deepseek-ai/dsh-base", "@deepseek-ai/dsh-web-app", "dsh-pets"]}}}`)
	write("profiles/web/cordis.patch.yml", "- {id: webserver, config: {port: 1}}\n- {id: pets, disabled: true}")
	write("cordis.patch.yml", `
- {id: llm-deepseek, config: {baseURL: !!js process.env.URL}}
- {id: session-title-llm, disabled: !!js process.env.QUIET}
- {id: permission, config: {defaultPreset: read-only}}
- {id: tool-web, config: {fetch: true}}
- {id: tool-bash, name: "@deepseek-ai/dsh-tool-bash", disabled: true}
- insert: [{id: memory, name: "@deepseek-ai/dsh-mcp-client", isolate: {a: true}}, {id: tools, name: prompt}]
- {id: memory, disabled: true}
- {id: tools, disabled: true}
- {id: tool-todo, disabled: true}`)
	c, err := Compose(Selection{Home: home, Profile: WebProfile})
	if err != nil {
		t.Fatal(err)
	}
	if len(c.Warnings) != 1 || !strings.Contains(c.Warnings[0], "permission, ") || !strings.Contains(c.Warnings[0], OwnPatchName) {
		t.Errorf("the warnings are %q", c.Warnings)
	}
	if c.row("prompt-interactive") == nil || !c.row("tools").Disabled ||
		!c.row("tool-todo").Disabled || c.row("tool-bash").Disabled {
		t.Errorf("the rows are %+v", c.Rows)
	}

	write(OwnPatchName, "- {id: tool-todo, disabled: false}")
	c, err = Compose(Selection{Home: home, Profile: WebProfile})
	if err != nil || c.Warnings != nil || c.row("tool-todo").Disabled {
		t.Errorf("with dsh's own file: %+v, %v", c, err)
	}
	write(OwnPatchName, "- {id: sandbox-policy, config: {mode: read-only}}")
	if _, err := Compose(Selection{Home: home}); err == nil {
		t.Error("upstream's row is passed over in dsh's own file")
	}
}
